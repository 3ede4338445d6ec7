//! systemd's latest replies, which stand in for it while it is busy.
//!
//! A reload or a re-exec can keep systemd from answering for many seconds. No unit changes its state meanwhile, because
//! that takes systemd too. Processes are still read from `/proc`, so a daemon that dies or hangs is noticed as ever.

use std::{collections::BTreeMap, time::Duration};

use nodevouch_model::Moment;
use zbus::Message;

/// How long a reply can stand in.
const MAX_AGE: Duration = Duration::from_secs(45);

/// What a reply answers.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct CallKey {
    pub(super) path: String,
    /// The method, with its arguments.
    pub(super) method: String,
}

struct Reply {
    message: Message,
    received: Moment,
    /// The path on which the unit signals its changes, if the call has named the unit by an alias.
    unit_path: Option<String>,
}

#[derive(Default)]
pub(super) struct Replies {
    by_call: BTreeMap<CallKey, Reply>,
    /// When the replies that are too old were last dropped.
    swept: Moment,
}

impl Replies {
    pub(super) fn insert(&mut self, call: CallKey, message: Message, now: Moment) {
        if now.since(self.swept) > MAX_AGE {
            self.by_call.retain(|_, reply| now.since(reply.received) <= MAX_AGE);
            self.swept = now;
        }
        self.by_call.insert(call, Reply { message, received: now, unit_path: None });
    }

    pub(super) fn get(&self, call: &CallKey, now: Moment) -> Option<Message> {
        self.by_call.get(call).filter(|reply| now.since(reply.received) <= MAX_AGE).map(|reply| reply.message.clone())
    }

    /// Notes that the replies from `alias_path` are about the unit at `unit_path`.
    pub(super) fn set_alias(&mut self, alias_path: &str, unit_path: &str) {
        for (_, reply) in self.by_call.iter_mut().filter(|(call, _)| call.path == alias_path) {
            reply.unit_path = Some(unit_path.to_owned());
        }
    }

    /// Drops the replies about a unit that has changed.
    pub(super) fn remove_unit(&mut self, path: &str) {
        self.by_call.retain(|call, reply| call.path != path && reply.unit_path.as_deref() != Some(path));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_reply_stands_in_until_it_is_too_old_or_its_unit_changes_under_any_name() {
        let at = |seconds| Moment(Duration::from_secs(seconds));
        let calls = ["/sshd", "/ssh", "/cron"].map(|path| CallKey { path: path.into(), method: "GetAll".into() });
        let mut replies = Replies::default();
        for call in &calls {
            replies.insert(call.clone(), Message::method_call("/", "M").unwrap().build(&()).unwrap(), at(100));
        }
        replies.set_alias("/sshd", "/ssh");
        let kept = |replies: &Replies, now| calls.each_ref().map(|call| replies.get(call, at(now)).is_some());
        assert_eq!([kept(&replies, 145), kept(&replies, 146)], [[true; 3], [false; 3]]);
        replies.remove_unit("/ssh");
        assert_eq!(kept(&replies, 101), [false, false, true]);
    }
}
