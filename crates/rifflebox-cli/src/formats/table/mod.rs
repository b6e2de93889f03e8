//! Rows whose fields have names, as the columns of CSV and the keys of JSON have.
//!
//! A format cuts its rows into fields and reads their numbers. What the fields mean is decided here.

mod arguments;
mod columns;
mod labels;
mod layouts;

use anyhow::Result;
use rifflebox::BoxFormat;

pub(crate) use arguments::ColumnArguments;
pub(super) use columns::Columns;

use super::copies::{Change, Kind, Update};
use super::leftovers::Leftovers;
use super::names::{self, Role};
use super::{Revision, UnusedLabel};
use crate::collector::{Collector, Request};
use crate::messages::show;
use labels::TwinCheck;

/// The names of a file's fields, and what each is read as.
pub(super) struct Schema {
    pub(super) names: Vec<String>,
    pub(super) columns: Columns,
    /// Whether classes tell groups apart.
    by_class: bool,
    /// What each of the leftover columns may be to the box.
    copies: Vec<(usize, Kind)>,
}

impl Schema {
    pub(super) fn new(names: &[String], request: Request, named: &ColumnArguments) -> Result<Self> {
        let columns = Columns::choose(names, request, named)?;
        let copies = columns.leftovers.iter().map(|&at| (at, Kind::of(&names[at]))).collect();
        Ok(Self { names: names.to_vec(), columns, by_class: request.classes, copies })
    }

    pub(super) fn has_copies(&self) -> bool {
        !self.copies.is_empty()
    }

    /// The column that may name a tile.
    pub(super) fn image_column(&self) -> Option<usize> {
        self.columns.labels.image.first().copied()
    }

    /// It looks for labels among the columns that nothing reads, but for those named in `ordinary`.
    pub(super) fn grouper(&self, ordinary: &str) -> Grouper<'_> {
        let Self { names, columns, .. } = self;
        let names_images = |&at: &usize| Role::of(&names[at]) != Some(Role::Video);
        let mut leftovers = Leftovers::new(columns.labels.image.iter().any(names_images));
        for &column in &columns.leftovers {
            let number = (column + 1).to_string();
            let (name, shown) = match names[column].as_str() {
                "" => ("", format!("\"\" (column {number})")),
                name if names::is_among(name, ordinary) => continue,
                // Without a header, any column may be the image's, even if no value repeats.
                name if name == number => ("image", format!("column {number}")),
                name => (name, show(name)),
            };
            if !Role::of(name).is_some_and(Role::is_coordinate) {
                leftovers.watch(column, name, shown);
            }
        }
        Grouper { columns, twins: columns.labels.twin_check(names), leftovers }
    }

    /// Passes to `replace` what a revision changes beside the box and the score: the image's name,
    /// and other copies of the geometry. `flag` is the one that passes such a copy through.
    pub(super) fn revise<'f>(
        &self,
        field: impl Fn(usize) -> &'f [u8],
        old_box: &[f64],
        revision: &Revision,
        flag: &str,
        mut replace: impl FnMut(usize, Update),
    ) -> Result<()> {
        let image = self.image_column().map_or(&[][..], &field);
        if let Some((column, whole_image)) = self.image_column().zip(revision.tiles.image(image)) {
            replace(column, Update::Text(whole_image));
        }
        if self.has_copies()
            && let Some(change) = Change::of(self.columns.box_format, old_box, image, revision)
        {
            for &(column, kind) in &self.copies {
                replace(column, change.follow(&self.names[column], kind, field(column), flag)?);
            }
        }
        Ok(())
    }

    pub(super) fn describe(&self) -> String {
        let Columns { box_format, coordinates, labels, unused_angles, .. } = &self.columns;
        let class = if self.by_class { &labels.class[..] } else { &[] };
        let list = |columns: &[usize]| names::list(columns.iter().map(|&at| &self.names[at]));
        let mut text = match [&labels.image, class].concat().as_slice() {
            [] => format!("{box_format}, in one group"),
            labels => format!("{box_format}, grouped by {}", list(labels)),
        };
        let starts_with_x = match self.columns.packed() {
            Some(_) => *box_format == BoxFormat::Xywh,
            None => Role::of(&self.names[coordinates[0]]) == Some(Role::X),
        };
        if starts_with_x {
            let point = match box_format {
                BoxFormat::Cxcywh | BoxFormat::Cxcywha => "the centre",
                _ => "the top-left corner, not the centre",
            };
            text += &format!("; x,y is taken for {point}");
        }
        if !unused_angles.is_empty() {
            text += &format!("; the angles in {} are ignored", list(unused_angles));
        }
        text
    }
}

/// Hands rows to the collector with their labels, and watches the fields that may be labels too.
pub(super) struct Grouper<'a> {
    columns: &'a Columns,
    twins: TwinCheck<'a>,
    leftovers: Leftovers,
}

impl Grouper<'_> {
    #[inline]
    pub(super) fn push<'f>(
        &mut self,
        numbers: &mut [f64],
        field: impl Fn(usize) -> &'f [u8] + Copy,
        collector: &mut Collector,
    ) -> Result<()> {
        self.twins.expect_agreement(field)?;
        let labels = &self.columns.labels;
        let [image, class] = [&labels.image, &labels.class].map(|it| it.iter().copied().map(field));
        self.leftovers.push(image.clone(), field);
        collector.push(numbers, image, class)
    }

    pub(super) fn into_unused_labels(self) -> Vec<UnusedLabel> {
        self.leftovers.into_labels()
    }
}
