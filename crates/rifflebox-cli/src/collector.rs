//! Gathers the rows that the readers find into detections.

use std::iter;

use anyhow::Result;
use rifflebox::{Angle, BoxFormat};

use crate::detections::Detections;
use crate::groups::{GroupNumbers, Labels};
use crate::plot::Captions;
use crate::tiles::{TileArguments, Untiler};

/// What a command wants read from a file.
#[derive(Clone, Copy)]
pub(crate) struct Request {
    /// `None` leaves the format to the file.
    pub(crate) box_format: Option<BoxFormat>,
    pub(crate) angle: Option<Angle>,
    pub(crate) untile: bool,
    pub(crate) scores: bool,
    /// Whether classes tell groups apart.
    pub(crate) classes: bool,
    /// Whether images are numbered apart from classes too.
    pub(crate) images: bool,
    pub(crate) captions: bool,
}

pub(crate) struct Collector {
    request: Request,
    box_format: BoxFormat,
    boxes: Vec<f64>,
    scores: Vec<f64>,
    groups: Vec<u32>,
    group_numbers: GroupNumbers,
    images: Vec<u32>,
    image_numbers: GroupNumbers,
    untiler: Untiler,
    captions: Captions,
}

impl Collector {
    pub(crate) fn new(request: Request, box_format: BoxFormat, tiles: TileArguments) -> Self {
        Self {
            request,
            box_format,
            boxes: vec![],
            scores: vec![],
            groups: vec![],
            group_numbers: GroupNumbers::default(),
            images: vec![],
            image_numbers: GroupNumbers::default(),
            untiler: Untiler::new(tiles),
            captions: Captions::default(),
        }
    }

    pub(crate) fn count(&self) -> usize {
        self.groups.len()
    }

    /// `numbers` is the box, and then the score if that was requested. An image or a class may have
    /// any number of labels, and the image's first may name a tile.
    pub(crate) fn push<'a>(
        &mut self,
        numbers: &mut [f64],
        image: impl Labels<'a>,
        class: impl Labels<'a>,
    ) -> Result<()> {
        let (coordinates, score) = numbers.split_at_mut(self.box_format.columns());
        let mut image = image.into_iter();
        let name = image.next().unwrap_or_default();
        let whole_image = self.untiler.untile(name, self.box_format, coordinates)?;
        self.boxes.extend_from_slice(coordinates);
        self.scores.extend(score.first());

        #[expect(clippy::redundant_slicing, reason = "it shortens the borrows to `whole_image`'s")]
        let (image, class) = (image.map(|it| &it[..]), class.into_iter().map(|it| &it[..]));
        let image = iter::once(whole_image.as_deref().unwrap_or(name)).chain(image);
        let class_count = if self.request.classes { usize::MAX } else { 0 };
        let labels = image.clone().chain(class.clone().take(class_count));
        self.groups.push(self.group_numbers.number(labels));
        if self.request.images {
            self.images.push(self.image_numbers.number(image.clone()));
        }
        if self.request.captions {
            self.captions.push(&caption(image), &caption(class));
        }
        Ok(())
    }

    pub(crate) fn warning(&self) -> Option<String> {
        let labels = self.group_numbers.case_twin.as_ref()?;
        Some(format!(
            "the group {labels} differs from another only in letter case, and is kept apart from it"
        ))
    }

    /// The captions are empty unless they were requested. The text is for the summary.
    pub(crate) fn finish(self) -> Result<(Detections, Captions, String)> {
        let detections = Detections {
            box_format: self.box_format,
            boxes: self.boxes,
            scores: self.request.scores.then_some(self.scores),
            groups: (self.group_numbers.count() > 1).then_some(self.groups),
            images: self.request.images.then_some(self.images),
        };
        Ok((detections, self.captions, self.untiler.finish()?))
    }
}

fn caption<'a>(labels: impl Labels<'a>) -> Vec<u8> {
    labels.into_iter().collect::<Vec<_>>().join(&b", "[..])
}
