//! Maps detections from tiles named `IMAGE__RATE__LEFT___TOP` back to their image.

use anyhow::{Context, Result, ensure};
use clap::Args;
use memchr::{memmem, memrchr, memrchr2};
use rifflebox::BoxFormat;

use crate::flags::parse_positive;
use crate::messages::show;

/// Nobody enlarges an image this much. mmrotate and Ultralytics write the tile's size in the rate's place.
const IMPLAUSIBLE_RATE: f64 = 64.0;
const NAME_PATTERN: &str = "IMAGE__RATE__LEFT___TOP";

#[derive(Args, Clone, Copy)]
#[command(next_help_heading = "Tiles")]
pub(crate) struct TileArguments {
    /// Move boxes from tiles named IMAGE__RATE__LEFT___TOP to IMAGE, by (point + offset) / rate
    #[arg(long)]
    pub(crate) untile: bool,

    /// Use this as every tile's RATE. It is always 1 for the tiles of mmrotate and Ultralytics,
    /// which write the tile's size there and never resize, even for several scales
    #[arg(long, value_name = "RATE", requires = "untile", value_parser = parse_positive)]
    tile_rate: Option<f64>,
}

impl TileArguments {
    /// The image that a tile was cut from, if boxes are untiled and `name` is a tile's.
    pub(crate) fn image(&self, name: &[u8]) -> Option<Vec<u8>> {
        self.tile(name).map(|tile| tile.image())
    }

    /// Where that tile lies.
    pub(crate) fn placement(&self, name: &[u8]) -> Option<Placement> {
        self.tile(name).map(|tile| tile.placement)
    }

    fn tile<'a>(&self, name: &'a [u8]) -> Option<Tile<'a>> {
        let mut tile = self.untile.then(|| Tile::named(name))??;
        tile.placement.rate = self.tile_rate.unwrap_or(tile.placement.rate);
        Some(tile)
    }
}

/// Where a tile lies in its image, which was resized by `rate` before it was cut.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Placement {
    offset: [f64; 2],
    pub(crate) rate: f64,
}

impl Placement {
    pub(crate) const IN_PLACE: Self = Self { offset: [0.0; 2], rate: 1.0 };

    pub(crate) fn move_point(&self, point: [f64; 2]) -> [f64; 2] {
        [0, 1].map(|axis| (point[axis] + self.offset[axis]) / self.rate)
    }

    pub(crate) fn move_box(&self, box_format: BoxFormat, coordinates: &mut [f64]) {
        let has_size = !matches!(box_format, BoxFormat::Xyxy | BoxFormat::Quad);
        // An angle has no partner, and so stays as it is.
        for (index, pair) in coordinates.as_chunks_mut().0.iter_mut().enumerate() {
            let is_size = has_size && index > 0;
            *pair =
                if is_size { pair.map(|side| side / self.rate) } else { self.move_point(*pair) };
        }
    }
}

pub(crate) struct Untiler {
    arguments: TileArguments,
    has_seen_a_tile: bool,
    /// How many rows were taken to be from whole images, and the first one's name.
    unmoved: Option<(usize, String)>,
}

impl Untiler {
    pub(crate) fn new(arguments: TileArguments) -> Self {
        Self { arguments, has_seen_a_tile: false, unmoved: None }
    }

    /// Moves a box, and returns its image's name. `None` means that it stays where it is.
    #[inline]
    pub(crate) fn untile(
        &mut self,
        name: &[u8],
        box_format: BoxFormat,
        coordinates: &mut [f64],
    ) -> Result<Option<Vec<u8>>> {
        if !self.arguments.untile {
            return Ok(None);
        }
        if !is_tile_name(name) {
            self.unmoved.get_or_insert_with(|| (0, show(name))).0 += 1;
            return Ok(None);
        }
        let tile = self
            .arguments
            .tile(name)
            .with_context(|| format!("the tile {} is not named {NAME_PATTERN}", show(name)))?;
        ensure!(
            self.arguments.tile_rate.is_some() || tile.placement.rate < IMPLAUSIBLE_RATE,
            "the {} in {} looks like the tile's size, not a rate: pass --tile-rate 1 for the tiles \
             of mmrotate or Ultralytics, whatever rates they were split with",
            tile.placement.rate,
            show(name)
        );
        tile.placement.move_box(box_format, coordinates);
        self.has_seen_a_tile = true;
        Ok(Some(tile.image()))
    }

    /// What the summary says of the rows that were not moved, so that a mistyped name shows.
    pub(crate) fn finish(self) -> Result<String> {
        let Some((count, first_name)) = self.unmoved else { return Ok(String::new()) };
        ensure!(self.has_seen_a_tile, "--untile is given, but no image is named {NAME_PATTERN}");
        Ok(format!("; {count} not moved for lack of a tile's name, such as {first_name}"))
    }
}

struct Tile<'a> {
    /// With any folders.
    stem: &'a [u8],
    /// With its dot, or empty.
    extension: &'a [u8],
    placement: Placement,
}

impl<'a> Tile<'a> {
    fn named(name: &'a [u8]) -> Option<Self> {
        let number = |text| fast_float2::parse(text).ok().filter(|number: &f64| number.is_finite());
        let file = file_name(name);
        let (rest, end) = split_at_last(file, b"___")?;
        let (rest, left) = split_at_last(rest, b"__")?;
        let (stem, rate) = split_at_last(rest, b"__")?;
        let top_length = if number(end).is_some() { end.len() } else { memrchr(b'.', end)? };
        let (top, extension) = end.split_at(top_length);
        let rate = number(rate).filter(|&rate| rate > 0.0)?;
        let placement = Placement { offset: [number(left)?, number(top)?], rate };
        let with_folders = &name[..name.len() - file.len() + stem.len()];
        (!stem.is_empty()).then_some(Self { stem: with_folders, extension, placement })
    }

    fn image(&self) -> Vec<u8> {
        [self.stem, self.extension].concat()
    }
}

/// Whether `name` is meant as a tile's, though it may be malformed.
pub(crate) fn is_tile_name(name: &[u8]) -> bool {
    split_at_last(file_name(name), b"___").is_some()
}

/// The last component of a path, which may have been written on another system.
fn file_name(path: &[u8]) -> &[u8] {
    memrchr2(b'/', b'\\', path).map_or(path, |at| &path[at + 1..])
}

fn split_at_last<'a>(text: &'a [u8], mark: &[u8]) -> Option<(&'a [u8], &'a [u8])> {
    memmem::rfind(text, mark).map(|at| (&text[..at], &text[at + mark.len()..]))
}
