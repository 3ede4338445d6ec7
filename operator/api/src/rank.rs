//! Orders an enum by explicit ranks.

/// Implements `Ord` from a rank for each variant. With a derived order, a variant that is appended would silently
/// become the greatest. With this macro, a new variant does not compile until it has a rank.
#[macro_export]
macro_rules! ranked {
    ($name:ident { $($variant:ident = $rank:literal),+ $(,)? }) => {
        impl Ord for $name {
            fn cmp(&self, other: &Self) -> std::cmp::Ordering {
                let rank = |value: &Self| match value {
                    $(Self::$variant => $rank,)+
                };
                u8::cmp(&rank(self), &rank(other))
            }
        }

        impl PartialOrd for $name {
            fn partial_cmp(&self, other: &Self) -> Option<std::cmp::Ordering> {
                Some(self.cmp(other))
            }
        }
    };
}
