//! The arrays of a head.

use std::slice;

use crate::View;
use crate::registry::{Length, Name, Shaped};

/// What a model has written. A `&View` converts into a head of that one flat array.
#[derive(Debug)]
pub struct Head<'a, A = View<'a>> {
    pub(super) levels: &'a [A],
    pub(super) scores: Option<&'a [A]>,
    pub(super) is_list: bool,
}

impl<A> Clone for Head<'_, A> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<A> Copy for Head<'_, A> {}

impl<'a, A> From<&'a A> for Head<'a, A> {
    fn from(flat: &'a A) -> Self {
        Self { levels: slice::from_ref(flat), scores: None, is_list: false }
    }
}

impl<'a, A> Head<'a, A> {
    /// An array for each of up to eight levels: `[B, channels, H, W]` or `[B, H, W, channels]`, or
    /// with one axis for the cells. Anchors are numbered level by level, and row by row.
    pub fn levels(levels: &'a [A]) -> Self {
        Self { levels, scores: None, is_list: true }
    }

    /// The class scores, where they are apart from the boxes: an array for each of the head's, and
    /// laid out like it.
    #[must_use]
    pub fn scores(self, scores: &'a [A]) -> Self {
        Self { scores: Some(scores), ..self }
    }

    /// The levels and then the scores, with the names that errors give them.
    pub(super) fn arrays(self) -> impl Iterator<Item = (Name, &'a A)> + Clone {
        let named = move |argument, arrays: &'a [A]| {
            let name = move |place| Name(argument, self.is_list.then_some(place));
            (0..).map(name).zip(arrays)
        };
        named("head", self.levels).chain(named("scores", self.scores.unwrap_or_default()))
    }

    /// Whether any length but the number of images is a tracer's symbol.
    pub(super) fn has_symbols(self) -> bool
    where
        A: Shaped,
    {
        self.arrays()
            .any(|(_, array)| array.shape().iter().skip(1).any(|len| len.known().is_none()))
    }
}
