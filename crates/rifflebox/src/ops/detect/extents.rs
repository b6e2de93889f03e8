//! What the lengths of a head's arrays mean: its layout, its channels, and the cells of each level.

use smallvec::SmallVec;

use super::{BOX_NUMBERS, DetectOptions, Head, HeadLayout};
use crate::boxes::geometry::MAX_BOXES;
use crate::registry::Name;
use crate::tensor::{Length, Shaped};
use crate::{Error, Result};

/// A kernel's argument holds them all.
pub(super) const MAX_LEVELS: usize = 8;

pub(super) struct Extents {
    pub(super) layout: HeadLayout,
    /// Those of the arrays that hold the boxes.
    pub(super) channels: usize,
    pub(super) classes: usize,
    pub(super) anchors: usize,
    pub(super) grids: SmallVec<[Grid; 4]>,
}

/// The cells of a level. Where boxes don't depend on cells, a flat array is one row of them.
#[derive(Clone, Copy)]
pub(super) struct Grid {
    /// Which of the head's arrays has them, and from which of its cells on.
    pub(super) array: usize,
    pub(super) first_cell: usize,
    pub(super) cells: usize,
    pub(super) width: usize,
    pub(super) stride: f64,
}

/// An array of a head, in one layout.
struct Lengths<'a, L> {
    name: Name,
    shape: &'a [L],
    channels: usize,
    /// `None` for a flat array.
    height: Option<usize>,
    width: usize,
}

impl<'a, L: Length> Lengths<'a, L> {
    fn of(name: Name, shape: &'a [L], layout: HeadLayout) -> Self {
        let (channels, cells) = match layout {
            HeadLayout::ChannelsFirst => (shape[1], &shape[2..]),
            HeadLayout::ChannelsLast => (shape[shape.len() - 1], &shape[1..shape.len() - 1]),
        };
        let number = |length: L| length.known().expect("none is a symbol");
        let height = (cells.len() == 2).then(|| number(cells[0]));
        Self {
            name,
            shape,
            channels: number(channels),
            height,
            width: number(cells[cells.len() - 1]),
        }
    }

    fn cells(&self) -> usize {
        self.width.saturating_mul(self.height.unwrap_or(1))
    }

    fn differs_from(&self, other: &Self, in_what: &str, layout: HeadLayout) -> Error {
        Error::value(format!(
            "{} has shape {:?} and {} has {:?}, so their {in_what} differ in layout \"{layout}\"",
            self.name, self.shape, other.name, other.shape
        ))
    }
}

impl Extents {
    /// The ranks must have been checked, and only the number of images may be a symbol.
    pub(super) fn of<A: Shaped>(head: Head<'_, A>, options: &DetectOptions) -> Result<Self> {
        if let Some(layout) = options.layout {
            return Self::in_layout(head, options, layout);
        }
        let fits_last = || Self::in_layout(head, options, HeadLayout::ChannelsLast).is_ok();
        let (name, first) = head.arrays().next().expect("a head has an array");
        let shape = first.shape();
        match Self::in_layout(head, options, HeadLayout::ChannelsFirst) {
            Ok(read) if read.channels > read.anchors && fits_last() => Err(Error::value(format!(
                "{name} has shape {shape:?}, so more channels than anchors: pass \
                 layout=\"channels_last\" if it is [B, anchors, channels], or else \
                 layout=\"channels_first\"{}",
                final_boxes_hint(head)
            ))),
            // Several levels show their layout by the axis that they have in common.
            Ok(_) if head.levels.len() == 1 && is_square_if_last(shape) && fits_last() => {
                Err(Error::value(format!(
                    "{name} has shape {shape:?}: pass layout=\"channels_last\" if it is [B, H, W, \
                     channels], or else layout=\"channels_first\""
                )))
            }
            Err(error) if fits_last() => {
                Err(Error::value(format!("{error}, but layout=\"channels_last\" would fit")))
            }
            read => read,
        }
    }

    fn in_layout<A: Shaped>(
        head: Head<'_, A>,
        options: &DetectOptions,
        layout: HeadLayout,
    ) -> Result<Self> {
        let arrays = head.arrays().map(|(name, array)| Lengths::of(name, array.shape(), layout));
        let arrays: SmallVec<[_; 6]> = arrays.collect();
        let (levels, scores) = arrays.split_at(head.levels.len());
        for alike in [levels, scores] {
            if let Some(odd) = alike.iter().find(|array| array.channels != alike[0].channels) {
                return Err(odd.differs_from(&alike[0], "channels", layout));
            }
        }
        for (level, scores) in levels.iter().zip(scores) {
            if (level.height, level.width) != (scores.height, scores.width) {
                return Err(scores.differs_from(level, "anchors", layout));
            }
        }
        let classes = count_classes(&levels[0], scores.first(), options, layout)?;
        let anchors = levels.iter().map(Lengths::cells).fold(0, usize::saturating_add);
        Error::expect_within("the number of anchors", anchors, MAX_BOXES)?;
        for array in &arrays {
            Error::expect_within("the number of channels", array.channels, MAX_BOXES)?;
        }
        Error::expect_within("anchors times classes", anchors.saturating_mul(classes), MAX_BOXES)?;
        expect_known_classes(classes, options)?;
        let grids = grids(levels, head.is_list, options)?;
        Ok(Self { layout, channels: levels[0].channels, classes, anchors, grids })
    }
}

fn is_square_if_last<L: Length>(shape: &[L]) -> bool {
    matches!(shape, [_, a, b, c] if a.known() == b.known() && b.known() != c.known())
}

/// A sentence to end an error about this head.
pub(super) fn final_boxes_hint<A: Shaped>(head: Head<'_, A>) -> &'static str {
    match head.levels[0].shape() {
        [_, _, last] if last.known() == Some(6) && !head.is_list => {
            ". An output of shape [B, N, 6] may be final boxes already (x1, y1, x2, y2, score, \
             class), as from YOLOv10 or an export with NMS: those need no detect"
        }
        _ => "",
    }
}

fn count_classes<L: Length>(
    level: &Lengths<'_, L>,
    scores: Option<&Lengths<'_, L>>,
    options: &DetectOptions,
    layout: HeadLayout,
) -> Result<usize> {
    let &DetectOptions { bins, objectness, angle, num_classes, .. } = options;
    let too_few = |array: &Lengths<'_, L>, parts: &str| {
        let Lengths { name, shape, channels, .. } = array;
        Err(Error::value(format!(
            "{name} has shape {shape:?}, so {channels} channels in layout \"{layout}\", which is \
             too few for {parts}"
        )))
    };
    let beside_classes = || {
        let bins = if bins > 1 { format!(" of {bins} bins a side") } else { String::new() };
        let objectness = if objectness { ", an objectness" } else { "" };
        format!("a box{bins}{objectness}{}", if angle.is_some() { ", an angle" } else { "" })
    };
    let others = (bins.saturating_mul(BOX_NUMBERS))
        .saturating_add(usize::from(objectness) + usize::from(angle.is_some()));
    let room = scores.map_or(level.channels.saturating_sub(others), |scores| scores.channels);
    let classes = num_classes.unwrap_or(room.max(1));
    let counted = || format!("{classes} class{}", if classes == 1 { "" } else { "es" });
    match scores {
        _ if classes == 0 => Err(Error::value("num_classes is 0, but must be at least 1")),
        None if classes > room => {
            too_few(level, &format!("{} and {}", beside_classes(), counted()))
        }
        Some(scores) if classes > room => too_few(scores, &counted()),
        Some(_) if others > level.channels => too_few(level, &beside_classes()),
        // Read as four distances and extras, its bins would give plausible boxes.
        Some(_) if level.channels > others && num_classes.is_none() => Err(Error::value(format!(
            "{} has {} channels in layout \"{layout}\", which is more than {}: check bins, or pass \
             num_classes if the rest are extras",
            level.name,
            level.channels,
            beside_classes()
        ))),
        _ => Ok(classes),
    }
}

fn expect_known_classes(classes: usize, options: &DetectOptions) -> Result<()> {
    if let Some(count) = options.class_thresholds.as_ref().map(Vec::len).filter(|&n| n != classes) {
        return Err(Error::value(format!(
            "score_threshold has {count} numbers, but there are {classes} classes"
        )));
    }
    match options.classes.iter().flatten().find(|&&class| class >= classes) {
        Some(class) => Err(Error::value(format!("classes has {class}, but there are {classes}"))),
        None => Ok(()),
    }
}

fn grids<L: Length>(
    levels: &[Lengths<'_, L>],
    is_list: bool,
    options: &DetectOptions,
) -> Result<SmallVec<[Grid; 4]>> {
    let whole = |(array, level): (usize, &Lengths<'_, L>)| Grid {
        array,
        first_cell: 0,
        cells: level.cells(),
        width: level.width,
        stride: 1.0,
    };
    let mut grids: SmallVec<_> = levels.iter().enumerate().map(whole).collect();
    let Some(strides) = &options.strides else { return Ok(grids) };
    if !is_list && (1..=MAX_LEVELS).contains(&strides.len()) {
        grids.resize(strides.len(), grids[0]);
    }
    if strides.len() != grids.len() {
        let levels = if is_list { grids.len().to_string() } else { format!("1 to {MAX_LEVELS}") };
        let count = strides.len();
        return Err(Error::value(format!(
            "strides has {count} numbers, but must have {levels}: one for each level of head"
        )));
    }
    expect_one_picture(levels, strides)?;
    let mut next_cell = 0usize;
    for (place, (grid, &stride)) in grids.iter_mut().zip(strides).enumerate() {
        let level @ Lengths { name, shape, .. } = &levels[grid.array];
        grid.stride = stride;
        let Some(size) = options.image_size else {
            level.height.ok_or_else(|| {
                Error::value(format!(
                    "{name} has shape {shape:?}, so it is flat and needs image_size"
                ))
            })?;
            continue;
        };
        let [height, width] = size.map(|pixels| (pixels as f64 / stride).ceil() as usize);
        let (first_cell, cells) =
            (if is_list { 0 } else { next_cell }, height.saturating_mul(width));
        next_cell = first_cell.saturating_add(cells);
        let is_last = is_list || place + 1 == strides.len();
        if is_last && (next_cell != level.cells() || level.height.is_some() && width != level.width)
        {
            let (strides, expected) = match is_list {
                true => (&strides[place..=place], format!("{height} x {width}")),
                false => (&strides[..], next_cell.to_string()),
            };
            return Err(Error::value(format!(
                "{name} has shape {shape:?}, but image_size {size:?} with strides {strides:?} gives \
                 {expected} cells"
            )));
        }
        *grid = Grid { first_cell, cells, width, ..*grid };
    }
    Ok(grids)
}

/// Levels in another order than their strides would give misplaced boxes.
fn expect_one_picture<L: Length>(levels: &[Lengths<'_, L>], strides: &[f64]) -> Result<()> {
    let mut grids = levels.iter().zip(strides).filter_map(|(level, &stride)| {
        Some((level, [level.height?, level.width].map(|cells| cells as f64 * stride), stride))
    });
    let Some((first, size, first_stride)) = grids.next() else { return Ok(()) };
    // Models round the number of cells either way.
    let fits = |other: [f64; 2], stride: f64| {
        (0..2).all(|axis| (other[axis] - size[axis]).abs() <= stride.max(first_stride))
    };
    match grids.find(|&(_, other, stride)| !fits(other, stride)) {
        None => Ok(()),
        Some((level, other, _)) => Err(Error::value(format!(
            "with strides {strides:?}, {} covers {} x {} pixels but {} covers {} x {}: list the \
             levels in the order of their strides",
            level.name, other[0], other[1], first.name, size[0], size[1]
        ))),
    }
}
