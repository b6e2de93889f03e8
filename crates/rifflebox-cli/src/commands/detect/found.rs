//! The library's padded results, as the rows of a table.

use std::io::{self, Write};

use anyhow::{Result, ensure};
use rifflebox::{BoxFormat, DType, Tensor};

use crate::detections::Detections;
use crate::formats::spelling::spell;

/// Offsets within a cell, and logarithms of sizes, give numbers below this.
const REACH_OF_OFFSETS: f64 = 4.0;

/// Detections by image, and best first within each.
pub(super) struct Found {
    pub(super) detections: Detections,
    pub(super) origins: Vec<Origin>,
    /// Whether the numbers were `f32`, which takes fewer digits to write.
    is_narrow: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Origin {
    pub(super) image: usize,
    pub(super) class: i64,
    anchor: i64,
}

impl Found {
    pub(super) fn without_padding(
        padded: &rifflebox::Detections,
        box_format: BoxFormat,
    ) -> rifflebox::Result<Self> {
        let is_narrow = padded.scores.dtype() == DType::F32;
        let floats = |tensor: &Tensor| match is_narrow {
            true => Ok(tensor.to_vec::<f32>()?.into_iter().map(f64::from).collect()),
            false => tensor.to_vec::<f64>(),
        };
        let (boxes, scores) = (floats(&padded.boxes)?, Some(floats(&padded.scores)?));
        let (classes, anchors) = (padded.classes.to_vec::<i64>()?, padded.anchors.to_vec::<i64>()?);

        let room = padded.scores.shape()[1];
        let counts = padded.counts.to_vec::<i64>()?.into_iter().enumerate();
        let rows: Vec<_> =
            counts.flat_map(|(image, count)| (image * room..).take(count as usize)).collect();
        let origin =
            |&row: &usize| Origin { image: row / room, class: classes[row], anchor: anchors[row] };
        Ok(Self {
            detections: Detections { box_format, boxes, scores, groups: None, images: None }
                .subset(&rows),
            origins: rows.iter().map(origin).collect(),
            is_narrow,
        })
    }

    /// Keeps the best `limit` of each image, and returns how many images had more.
    pub(super) fn cut_to(&mut self, limit: usize) -> usize {
        let (mut rows, mut cut_count, mut first_row) = (vec![], 0, 0);
        for image in self.origins.chunk_by(|a, b| a.image == b.image) {
            rows.extend((first_row..).take(image.len().min(limit)));
            cut_count += usize::from(image.len() > limit);
            first_row += image.len();
        }
        self.detections = self.detections.subset(&rows);
        self.origins = rows.iter().map(|&row| self.origins[row]).collect();
        cut_count
    }

    /// The library refuses a majority of odd boxes, but an undecoded head may give only one.
    pub(super) fn expect_decoded(&self) -> Result<()> {
        let Detections { box_format, boxes, .. } = &self.detections;
        let rows = || boxes.chunks(box_format.columns());
        let is_flipped = |row: &[f64]| match box_format {
            BoxFormat::Xyxy => row[2] < row[0] || row[3] < row[1],
            _ => row[2] < 0.0 || row[3] < 0.0,
        };
        let is_at_origin = |row: &[f64]| row[..4].iter().all(|it| it.abs() < REACH_OF_OFFSETS);
        ensure!(
            !(rows().any(is_flipped) && rows().all(is_at_origin)),
            "all boxes lie at the origin and some have a negative size, as undecoded offsets do: \
             check --encoding, or pass --no-check if the head is only unusual"
        );
        Ok(())
    }

    pub(super) fn write_csv(&self, out: &mut dyn Write) -> io::Result<()> {
        let is_rotated = self.detections.box_format == BoxFormat::Cxcywha;
        let box_columns = if is_rotated { "cx,cy,w,h,angle" } else { "x1,y1,x2,y2" };
        writeln!(out, "image,{box_columns},score,class,anchor")?;
        for (row, Origin { image, class, anchor }) in self.origins.iter().enumerate() {
            write!(out, "{image}")?;
            for &number in
                self.detections.coordinates(row).iter().chain(&self.detections.score(row))
            {
                let text = if self.is_narrow { spell(number as f32) } else { spell(number) };
                write!(out, ",{text}")?;
            }
            writeln!(out, ",{class},{anchor}")?;
        }
        Ok(())
    }
}
