//! Decides which columns tell images and classes apart.

use anyhow::{Result, ensure};

use super::ColumnArguments;
use super::columns::Finder;
use crate::collector::Request;
use crate::formats::names::{self, Role};
use crate::groups::GroupNumbers;
use crate::messages::{shortened, show};

/// Positions in the header.
pub(in crate::formats) struct Labels {
    /// Together they name an image. The first may name a tile.
    pub(in crate::formats) image: Vec<usize>,
    pub(in crate::formats) class: Vec<usize>,
    /// Sets of columns with one role, which must agree.
    twins: Vec<(Role, Vec<usize>)>,
    /// The roles whose columns are used, or were passed over by a flag.
    pub(super) settled: Vec<Role>,
}

impl Labels {
    pub(super) fn choose(
        finder: &Finder,
        request: Request,
        named: &ColumnArguments,
    ) -> Result<Self> {
        let mut labels =
            Self { image: vec![], class: vec![], twins: vec![], settled: vec![Role::Class] };
        labels.image = finder.all_named(&named.image_column, "--image-column")?;
        if labels.image.is_empty() {
            for role in image_roles(finder) {
                // Only one column is renamed, and it is unclear which holds the tile's name.
                if request.untile {
                    finder.single(role, None, "--image-column")?;
                }
                let columns = labels.all_of(role, finder);
                labels.image.extend(columns);
            }
        }
        let roles = labels.image.iter().filter_map(|&column| Role::of(&finder.names[column]));
        labels.settled.extend(roles);

        labels.class = finder.all_named(&named.class_column, "--class-column")?;
        if labels.class.is_empty() {
            labels.class = labels.all_of(Role::Class, finder);
        }
        // A class that is only a caption is not worth an error.
        labels.twins.retain(|&(role, _)| role != Role::Class || request.classes);
        Ok(labels)
    }

    fn all_of(&mut self, role: Role, finder: &Finder) -> Vec<usize> {
        let columns = finder.all(role);
        if columns.len() > 1 {
            self.twins.push((role, columns.clone()));
        }
        columns
    }

    pub(in crate::formats) fn contains(&self, column: usize) -> bool {
        self.image.contains(&column) || self.class.contains(&column)
    }

    pub(super) fn twin_check<'a>(&'a self, names: &'a [String]) -> TwinCheck<'a> {
        let numbers = |(_, columns): &(Role, Vec<usize>)| {
            columns.iter().map(|_| GroupNumbers::default()).collect()
        };
        TwinCheck { names, twins: &self.twins, numbers: self.twins.iter().map(numbers).collect() }
    }
}

/// A `source` may be a model, and a `timestamp` may be a row's own, so plainer names come first.
fn image_roles(finder: &Finder) -> Vec<Role> {
    let has = |role| !finder.all(role).is_empty();
    if has(Role::Image) || has(Role::Frame) {
        vec![Role::Image, Role::Video, Role::Frame]
    } else if has(Role::Video) {
        vec![Role::Video, Role::Timestamp]
    } else {
        vec![Role::Source, Role::Timestamp]
    }
}

/// Checks that columns with one role, such as `class_id` and `class_name`, make the same groups.
pub(super) struct TwinCheck<'a> {
    names: &'a [String],
    twins: &'a [(Role, Vec<usize>)],
    numbers: Vec<Vec<GroupNumbers>>,
}

impl TwinCheck<'_> {
    pub(super) fn expect_agreement<'f>(&mut self, field: impl Fn(usize) -> &'f [u8]) -> Result<()> {
        for ((role, columns), numbers) in self.twins.iter().zip(&mut self.numbers) {
            // Groups are numbered as they appear, so columns that agree give equal numbers.
            let mut groups = columns.iter().zip(numbers).filter_map(|(&column, numbers)| {
                let field = field(column);
                let group = numbers.number([field]);
                // A column that has been empty all along says nothing.
                (!field.is_empty() || numbers.count() > 1).then_some(group)
            });
            let first = groups.next();
            let what = if *role == Role::Class { "class" } else { "image" };
            ensure!(
                groups.all(|group| Some(group) == first),
                "any of {} could be the {what} column, but their values here, {}, do not pair up \
                 as in the rows above: choose with --{what}-column, which may be repeated",
                names::list(columns.iter().map(|&column| &self.names[column])),
                shortened(columns.iter().map(|&column| show(field(column))))
            );
        }
        Ok(())
    }
}
