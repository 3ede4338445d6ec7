//! The generations that a node keeps of one unit's drop-in, and how a proposal moves between them.

use nodevouch_api::{
    Generation, GenerationChange, Generations, Hazard, MAX_GENERATIONS, Settings, TransitionProposalSpec,
};

use crate::action::{GenerationTarget, HostOp};

/// Returns the generation with this number, or `None` if it is not kept. Generation 0 always exists, and is proven.
pub fn find(generations: &Generations, number: u32) -> Option<Generation> {
    if number == 0 {
        return Some(Generation { proven: true, ..Default::default() });
    }
    generations.kept.iter().find(|kept| kept.number == number).cloned()
}

/// Returns the settings of a generation. They are empty if the generation is not kept.
pub fn settings(generations: &Generations, number: u32) -> Settings {
    find(generations, number).unwrap_or_default().settings
}

/// The number that the next new generation gets.
pub fn next_number(generations: &Generations) -> u32 {
    generations.kept.last().map_or(0, |last| last.number).saturating_add(1)
}

/// Returns `number` if that generation has passed a soak, or else the nearest of its ancestors that has.
pub(super) fn known_good(generations: &Generations, number: u32) -> u32 {
    let ancestors = std::iter::successors(find(generations, number), |child| find(generations, child.parent));
    ancestors.take(MAX_GENERATIONS + 1).find(|found| found.proven).map_or(0, |found| found.number)
}

/// Returns the change that a proposal asks of one node. `None` if the node is already in that state, or if the action
/// does not change the drop-in. Fails if the proposal names a generation that the node does not keep.
pub fn requested_change(
    spec: &TransitionProposalSpec,
    generations: &Generations,
) -> Result<Option<GenerationChange>, Hazard> {
    let HostOp::Change(target) = HostOp::from(spec) else { return Ok(None) };
    let from = generations.current;
    let current = find(generations, from).unwrap_or_default();
    let to = match target {
        GenerationTarget::LastProven => known_good(generations, current.parent),
        GenerationTarget::Numbered => spec.generation.unwrap_or_default(),
        GenerationTarget::New => {
            let mut settings = current.settings.clone();
            if let Some(change) = &spec.change {
                settings.0.extend(change.0.clone());
            }
            if settings == current.settings && current.proven && !generations.edited {
                return Ok(None);
            }
            return Ok(Some(GenerationChange { from, to: next_number(generations), settings }));
        }
    };
    let settings = find(generations, to).ok_or(Hazard::GenerationUnknown)?.settings;
    if to == from && !generations.edited {
        return Ok(None);
    }
    Ok(Some(GenerationChange { from, to, settings }))
}

/// Makes the target of `change` the current generation, and adds it if it is new.
pub fn put_into_effect(generations: &mut Generations, change: &GenerationChange) {
    if find(generations, change.to).is_none() {
        let settings = change.settings.clone();
        generations.kept.push(Generation { number: change.to, parent: change.from, proven: false, settings });
    }
    generations.current = change.to;
    if generations.kept.len() > MAX_GENERATIONS {
        remove_oldest_unneeded(generations, change);
    }
}

/// Removes the oldest generation that neither an undo of `change` nor a rollback would need.
fn remove_oldest_unneeded(generations: &mut Generations, change: &GenerationChange) {
    let before_from = find(generations, change.from).unwrap_or_default().parent;
    let needed = [change.from, change.to, known_good(generations, change.from), known_good(generations, before_from)];
    let Some(oldest) = generations.kept.iter().position(|kept| !needed.contains(&kept.number)) else { return };
    let removed = generations.kept.remove(oldest);
    for child in generations.kept.iter_mut().filter(|kept| kept.parent == removed.number) {
        child.parent = removed.parent;
    }
}
