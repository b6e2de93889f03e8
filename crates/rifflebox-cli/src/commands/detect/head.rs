//! A head's arrays on a device, and their lengths.

use rifflebox::{Head, HeadLayout, View};

pub(super) struct HeadViews<'a> {
    pub(super) levels: &'a [View<'a>],
    /// Empty unless they are apart from the boxes.
    pub(super) scores: &'a [View<'a>],
    pub(super) layout: HeadLayout,
}

impl<'a> HeadViews<'a> {
    pub(super) fn for_library(&self) -> Head<'a> {
        let head = match self.levels {
            [flat] if flat.shape().len() == 3 => Head::from(flat),
            levels => Head::levels(levels),
        };
        if self.scores.is_empty() { head } else { head.scores(self.scores) }
    }

    pub(super) fn images(&self) -> usize {
        self.levels[0].shape()[0]
    }

    /// Those of the boxes and of the scores together.
    pub(super) fn channels(&self) -> usize {
        self.levels[..1].iter().chain(self.scores.first()).map(|it| self.channels_of(it)).sum()
    }

    pub(super) fn anchors(&self) -> usize {
        // No file is empty, so there are channels to divide by.
        let anchors = |it: &View| it.shape()[1..].iter().product::<usize>() / self.channels_of(it);
        self.levels.iter().map(anchors).sum()
    }

    fn channels_of(&self, array: &View) -> usize {
        let shape = array.shape();
        shape[if self.layout == HeadLayout::ChannelsLast { shape.len() - 1 } else { 1 }]
    }
}
