//! The reasons for which a reporter refuses a statement.

use strum::{Display, EnumString, IntoStaticStr, VariantArray};

/// Declares [`Refusal`] from rows of `Name: "explanation",`, so that no refusal can lack its explanation.
macro_rules! refusals {
    ($($name:ident: $why:literal,)+) => {
        /// Why a statement does not count. It displays as the reporter's answer on the socket, which is its name.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Display, EnumString, IntoStaticStr, VariantArray)]
        #[non_exhaustive]
        pub enum Refusal {
            $(#[doc = concat!("Because ", $why, ".")] $name,)+
        }

        impl Refusal {
            /// Explains the refusal, in a clause in which "it" means the statement.
            pub fn explain(self) -> &'static str {
                match self {
                    $(Self::$name => $why,)+
                }
            }
        }
    };
}

impl std::error::Error for Refusal {}

// Listed in the order in which a statement is tested for them.
refusals! {
    TooLarge: "it is over the limit of size",
    Truncated: "it ends before its stated length",
    Malformed: "it is not in the format of a statement",
    NonCanonical: "it is not in the shortest MessagePack form",
    SignatureIsArray: "its signature is an array of integers, as older cultnet-rs writes it, and not a bin; upgrade the publisher",
    WrongSchema: "its schema is not idunn.signed_daemon_health.v1",
    InvalidField: "one of its fields breaks the rule for that field",
    WrongEnvelope: "its envelope is not a put of that statement by a health publisher",
    UnsignedDiagnostic: "it is an unsigned diagnostic, which is never health",
    Unsigned: "it has no Ed25519 signature",
    UnknownDaemon: "no TrustBinding on this node has its daemon id",
    WrongContract: "its contract is not the binding's healthContract",
    WrongRuntime: "its runtime is not the binding's sourceRuntime",
    WrongNode: "its runtime names another node",
    BindingConflict: "two TrustBindings of equal rank cover it",
    KeyUnavailable: "the binding's key file cannot be used",
    WeakKey: "the binding's key is weak",
    WrongKey: "it is signed by a key that the binding does not name",
    OtherDaemonsKey: "it is signed by another daemon's key",
    WrongSignerId: "its signer id is not that of the key which signed it",
    BadSignature: "it was altered, or signed for another purpose",
    WrongRelease: "its release is not among the binding's releases",
    WrongDeployment: "its deployment is not the one that the binding gives for its release",
    FromTheFuture: "its time is ahead of the node's clock",
    Stale: "it is older than maxSilence",
    BeforeReporterStarted: "it was made before this reporter started",
    Replayed: "it has been seen before",
    SequenceWentBack: "its sequence is lower than one that was admitted",
    TimeWentBack: "its time is before that of one that was admitted",
    IncarnationRetired: "a later publisher has taken over; restart this one, and run only one",
    RateLimited: "its sender is over the limit of rate",
    TooManyConnections: "its sender is over the limit of connections",
    Unrecognized: "the reporter gave a reason from a later release",
}
