//! The arrays of a head.

use std::{fmt, slice};

use crate::View;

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
}

#[derive(Clone, Copy)]
pub(super) struct Name(&'static str, Option<usize>);

impl fmt::Display for Name {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self(argument, Some(place)) => write!(formatter, "{argument}[{place}]"),
            Self(argument, None) => formatter.write_str(argument),
        }
    }
}
