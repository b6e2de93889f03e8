//! Decides which columns hold the box, the score and the labels, and refuses to guess.

use anyhow::{Context, Error, Result, bail, ensure};
use rifflebox::BoxFormat::{self, Cxcywh, Cxcywha, Quad, Xywh, Xyxy};

use super::ColumnArguments;
use super::labels::Labels;
use super::layouts::{
    CENTRED_ON_X_AND_Y, CORNER_AND_SIZE, CORNERS, CORNERS_FROM_ZERO, EVIDENT_LAYOUTS, Layout,
    ROTATED, format_shown_by,
};
use crate::collector::Request;
use crate::flags::is_in_degrees;
use crate::formats::names::Role::{self, *};
use crate::formats::names::{self, simplify};

/// The usual names of a column that holds each box as a list, as `simplify` leaves them.
const LIST_NAMES: &str = "bbox box boxes boundingbox xyxy xywh poly polygon";

/// Positions in the header.
pub(in crate::formats) struct Columns {
    pub(in crate::formats) box_format: BoxFormat,
    /// One for each of the box's numbers, or a single one that holds them all as a list.
    pub(in crate::formats) coordinates: Vec<usize>,
    pub(in crate::formats) score: Option<usize>,
    pub(in crate::formats) labels: Labels,
    /// Those that nothing reads, and no flag has settled.
    pub(super) leftovers: Vec<usize>,
    /// Angles that the user has overruled by asking for an upright format.
    pub(super) unused_angles: Vec<usize>,
}

impl Columns {
    pub(super) fn choose(
        names: &[String],
        request: Request,
        named: &ColumnArguments,
    ) -> Result<Self> {
        // A column that a flag claims has no other role.
        let role = |name: &String| Role::of(name).filter(|_| !named.mentions(name));
        let finder = Finder { names, roles: names.iter().map(role).collect() };

        let (box_format, coordinates) = match named.box_columns.as_slice() {
            [] => {
                finder.recognised_box(request).or_else(|cause| finder.listed_box(request, cause))?
            }
            [name] => finder.packed_box(finder.named(name, "--box-columns")?, request)?,
            box_columns => finder.named_box(box_columns, request)?,
        };
        let unused_angles =
            if matches!(box_format, Cxcywha | Quad) { vec![] } else { finder.all(Angle) };
        ensure!(
            unused_angles.is_empty() || request.box_format.is_some(),
            "{} looks like an angle, but {box_format} boxes are upright: pass --box-format cxcywha \
             if they are a centre, a size and an angle, or --box-format {box_format} to ignore it",
            finder.list(&unused_angles)
        );

        if let (&[_, _, _, _, angle], Some(convention)) = (&coordinates[..], request.angle) {
            expect_unit_of(&names[angle], convention)?;
        }

        let mut score = None;
        if request.scores {
            score = finder.single(Score, named.score_column.as_deref(), "--score-column")?;
            ensure!(
                score.is_some(),
                "no column holds scores: name one with --score-column, \
                 or pass --presorted if the rows are sorted best first"
            );
        }
        let labels = Labels::choose(&finder, request, named)?;
        for name in &named.ignore_column {
            ensure!(
                names.iter().any(|column| simplify(column) == simplify(name)),
                "--ignore-column names {name:?}, but there is no such column"
            );
        }
        let leftovers = finder.positions(|column| {
            let is_settled = |role| labels.settled.contains(&role) || matches!(role, Score | Angle);
            !named.mentions(&names[column])
                && !coordinates.contains(&column)
                && !finder.roles[column].is_some_and(is_settled)
        });
        Ok(Self { box_format, coordinates, score, labels, leftovers, unused_angles })
    }

    pub(in crate::formats) fn reads(&self, column: usize) -> bool {
        self.coordinates.contains(&column)
            || self.score == Some(column)
            || self.labels.contains(column)
    }

    /// The column that holds each box as a list, if one does.
    pub(in crate::formats) fn packed(&self) -> Option<usize> {
        (self.coordinates.len() == 1).then(|| self.coordinates[0])
    }

    /// The columns that hold one number each: the box's unless it is packed, and then the score.
    pub(in crate::formats) fn numbers(&self) -> impl Iterator<Item = usize> {
        let skipped = usize::from(self.packed().is_some());
        self.coordinates[skipped..].iter().copied().chain(self.score)
    }
}

/// Refuses a convention whose unit is not the one in the name of the column of angles.
fn expect_unit_of(name: &str, convention: rifflebox::Angle) -> Result<()> {
    let (other_unit, endings) = match is_in_degrees(convention) {
        true => ("radians", ["rad", "rads", "radian", "radians"]),
        false => ("degrees", ["deg", "degs", "degree", "degrees"]),
    };
    let says_so = |word: &String| endings.iter().any(|ending| word.ends_with(ending));
    ensure!(
        !names::words(&name.replace('°', " deg ")).iter().any(says_so),
        "the name {} says {other_unit}, but --angle is {convention}: \
         pass cw_{other_unit} or ccw_{other_unit}, or rename the column",
        names::list([name])
    );
    Ok(())
}

pub(super) struct Finder<'a> {
    pub(super) names: &'a [String],
    roles: Vec<Option<Role>>,
}

impl Finder<'_> {
    fn packed_box(&self, column: usize, request: Request) -> Result<(BoxFormat, Vec<usize>)> {
        let box_format = request.box_format.with_context(|| {
            format!(
                "{} may hold each box as a list, which does not show what its numbers are: \
                 pass --box-format xyxy, xywh, cxcywh, cxcywha or quad",
                self.list(&[column])
            )
        })?;
        Ok((box_format, vec![column]))
    }

    /// Where separate columns make no box, for the reason `cause`, a column of lists may.
    fn listed_box(&self, request: Request, cause: Error) -> Result<(BoxFormat, Vec<usize>)> {
        let has_edges = [Left, X, CentreX].iter().any(|&role| self.roles.contains(&Some(role)));
        match self.positions(|at| names::is_among(&simplify(&self.names[at]), LIST_NAMES))[..] {
            [column] if !has_edges => self.packed_box(column, request),
            _ => Err(cause),
        }
    }

    fn named_box(&self, names: &[String], request: Request) -> Result<(BoxFormat, Vec<usize>)> {
        let box_format = request.box_format.or_else(|| format_shown_by(names)).context(
            "the names in --box-columns don't show how they make a box: add --box-format",
        )?;
        let (given, needed) = (names.len(), box_format.columns());
        ensure!(
            given == needed,
            "{box_format} has {needed} columns, but --box-columns has {given}"
        );
        let columns = names.iter().map(|name| self.named(name, "--box-columns"));
        let columns = columns.collect::<Result<Vec<_>>>()?;
        if let Some(again) = (1..given).find(|&at| columns[..at].contains(&columns[at])) {
            bail!("--box-columns names {:?} twice", names[again]);
        }
        Ok((box_format, columns))
    }

    fn recognised_box(&self, request: Request) -> Result<(BoxFormat, Vec<usize>)> {
        let layout = match request.box_format {
            Some(Xyxy) if self.counts_corners_from_zero() => &CORNERS_FROM_ZERO,
            Some(box_format) => self.layout_of(box_format)?,
            None => self.evident_layout(request.angle.is_some())?,
        };
        let unused = [X0, X3, X4].into_iter().filter(|corner| !layout.roles.contains(corner));
        let other_corners: Vec<_> = unused.flat_map(|corner| self.all(corner)).collect();
        ensure!(
            other_corners.is_empty() || !layout.roles.contains(&Left),
            "beside {}, it is unclear which corners make the box: name them with --box-columns",
            self.list(&other_corners)
        );
        // In a tracker's table, x and y may be a place in the world. Or left and top are a tile's.
        let has_rival_corner = self.has(&CORNER_AND_SIZE) && !self.has(&CORNERS);
        ensure!(
            !(layout.box_format == Xywh && layout.roles.contains(&X) && has_rival_corner),
            "either {} or {} could be the box's corner: name its columns with --box-columns",
            self.list(&[self.all(X), self.all(Y)].concat()),
            self.list(&[self.all(Left), self.all(Top)].concat())
        );
        let columns = layout.roles.iter().map(|&role| self.single(role, None, "--box-columns"));
        Ok((layout.box_format, columns.filter_map(Result::transpose).collect::<Result<_>>()?))
    }

    fn layout_of(&self, box_format: BoxFormat) -> Result<&'static Layout> {
        let layouts = || {
            let all = EVIDENT_LAYOUTS.iter().chain([&CORNER_AND_SIZE]).chain(&CENTRED_ON_X_AND_Y);
            all.filter(|layout| layout.box_format == box_format)
        };
        layouts().find(|layout| self.has(layout)).with_context(|| self.describe_missing(layouts()))
    }

    fn evident_layout(&self, rotated: bool) -> Result<&'static Layout> {
        if rotated && self.has(&ROTATED) {
            return Ok(&ROTATED);
        }
        let mut present: Vec<_> = EVIDENT_LAYOUTS.iter().filter(|it| self.has(it)).collect();
        present.dedup_by_key(|layout| layout.box_format);
        // The columns of the first format are among those of the second.
        for (part, whole) in [(Cxcywh, Cxcywha), (Xyxy, Quad)] {
            if present.iter().any(|layout| layout.box_format == whole) {
                present.retain(|layout| layout.box_format != part);
            }
        }
        match present[..] {
            [] if self.counts_corners_from_zero() => Ok(&CORNERS_FROM_ZERO),
            [] if self.has(&CORNER_AND_SIZE) => Ok(&CORNER_AND_SIZE),
            [] => bail!(self.describe_missing(EVIDENT_LAYOUTS.iter())),
            [layout] => Ok(layout),
            [first, second, ..] => bail!(
                "there are columns for both {} and {} boxes: choose with --box-format",
                first.box_format,
                second.box_format
            ),
        }
    }

    /// Beside `xmin` or `x2`, `x0` is something else, though `xmin` has the role of `x1`.
    fn counts_corners_from_zero(&self) -> bool {
        let has_name = |name| self.names.iter().any(|column| simplify(column) == name);
        self.has(&CORNERS_FROM_ZERO) && has_name("x1") && has_name("y1") && !has_name("x2")
    }

    /// Names what the nearest of `layouts` lacks.
    fn describe_missing<'l>(&self, layouts: impl Iterator<Item = &'l Layout>) -> String {
        let nearest = layouts.min_by_key(|layout| self.missing(layout).count());
        let layout = nearest.unwrap_or(&CORNERS);
        format!(
            "{} boxes need columns that are missing: {} (--box-columns takes other names)",
            layout.box_format,
            names::list(self.missing(layout).map(Role::usual_name))
        )
    }

    fn missing(&self, layout: &Layout) -> impl Iterator<Item = Role> {
        layout.roles.iter().copied().filter(|&role| !self.roles.contains(&Some(role)))
    }

    fn has(&self, layout: &Layout) -> bool {
        self.missing(layout).next().is_none()
    }

    /// The column that `flag` names, or else the one with this role, if there is one.
    pub(super) fn single(
        &self,
        role: Role,
        name: Option<&str>,
        flag: &str,
    ) -> Result<Option<usize>> {
        if let Some(name) = name {
            return self.named(name, flag).map(Some);
        }
        match self.all(role)[..] {
            [] => Ok(None),
            [column] => Ok(Some(column)),
            [first, second, ..] if self.names[first] == self.names[second] => {
                bail!("the column {} is repeated", self.list(&[first]))
            }
            ref columns => bail!(
                "any of {} could be the {} column: choose with {flag}",
                self.list(columns),
                role.usual_name()
            ),
        }
    }

    pub(super) fn all_named(&self, names: &[String], flag: &str) -> Result<Vec<usize>> {
        names.iter().map(|name| self.named(name, flag)).collect()
    }

    fn named(&self, name: &str, flag: &str) -> Result<usize> {
        let mut columns = self.positions(|column| self.names[column] == name);
        if columns.is_empty() {
            columns = self.positions(|column| simplify(&self.names[column]) == simplify(name));
        }
        match columns[..] {
            [] => bail!("{flag} names {name:?}, but there is no such column"),
            [column] => Ok(column),
            _ => bail!("the column {name:?} is repeated"),
        }
    }

    pub(super) fn all(&self, role: Role) -> Vec<usize> {
        self.positions(|column| self.roles[column] == Some(role))
    }

    fn positions(&self, matches: impl Fn(usize) -> bool) -> Vec<usize> {
        (0..self.names.len()).filter(|&column| matches(column)).collect()
    }

    fn list(&self, columns: &[usize]) -> String {
        names::list(columns.iter().map(|&column| &self.names[column]))
    }
}
