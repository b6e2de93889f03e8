//! NMS of each image of a batch, into results of a fixed size.

use super::Problem;

pub(crate) struct Batch<'a> {
    /// The problem of one image, but its arrays have the images' axis in front.
    pub(crate) stacked: Problem<'a>,
    /// The length of an image's result.
    pub(crate) width: usize,
}

impl Batch<'_> {
    pub(crate) fn images(&self) -> usize {
        self.stacked.boxes.shape()[0]
    }

    pub(crate) fn with_image<T>(&self, image: usize, work: impl FnOnce(&Problem<'_>) -> T) -> T {
        let Problem { boxes, scores, groups, .. } = self.stacked;
        let [scores, groups] = [scores, groups].map(|array| array.map(|array| array.at(image)));
        let (scores, groups) = (scores.as_ref(), groups.as_ref());
        work(&Problem { boxes: &boxes.at(image), scores, groups, ..self.stacked })
    }
}
