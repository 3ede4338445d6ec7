//! How many nodes may be waiting for a chore, or have yet to answer its spec. Their answers would otherwise queue up in
//! the API server, and bad news behind them.

use std::time::Duration;

const NARROWEST: usize = 2;
const WIDEST: usize = 64;
const BRISK: Duration = Duration::from_millis(50);

pub(crate) struct Window {
    pub(crate) width: usize,
    quickest: Duration,
}

impl Default for Window {
    fn default() -> Self {
        Self { width: NARROWEST, quickest: Duration::MAX }
    }
}

impl Window {
    /// An API server that is far away takes long over every write, and is not busy for that.
    pub(crate) fn written(&mut self, took: Duration) {
        self.quickest = self.quickest.min(took);
        if took < BRISK.max(self.quickest * 2) { self.width = WIDEST.min(self.width + 1) } else { self.narrow() }
    }

    pub(crate) fn narrow(&mut self) {
        self.width = NARROWEST.max(self.width * 3 / 4);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_narrows_when_writes_slow_down_and_not_when_all_are_slow() {
        for (first, later, width) in [(5, 49, WIDEST), (5, 50, NARROWEST), (200, 399, WIDEST), (200, 400, NARROWEST)] {
            let mut window = Window::default();
            [[first; 30], [later; 30], [later; 30], [later; 30]]
                .as_flattened()
                .iter()
                .for_each(|took| window.written(Duration::from_millis(*took)));
            assert_eq!(window.width, width, "{first} {later}");
        }
    }
}
