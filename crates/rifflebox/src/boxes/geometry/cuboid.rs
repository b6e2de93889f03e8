//! 3-D boxes that turn about z: a rotated rectangle on the ground, and a stretch of heights.
//!
//! Two of them overlap no more than their grounds do, so the ground's outline serves the screen.

use super::frame::{Direction, Extent, LongSide};
use super::gaussian::LEAST_UNIT;
use super::rotated::half_shared;
use super::shape::{Areas, Rows, larger};
use super::{Geometry, Rotated, Shape};

#[derive(Clone, Copy, Debug)]
pub(crate) struct Cuboid {
    pub(super) ground: Rotated,
    pub(super) z: f64,
    pub(super) half_height: f64,
}

impl Cuboid {
    fn new([x, y, z, length, width, height, yaw]: [f64; 7], geometry: &Geometry) -> Option<Self> {
        let ground = Rotated::new([x, y, length, width, yaw], geometry)?;
        let solid = Self { ground, z, half_height: height * 0.5 };
        (z.is_finite() && (length * width * height).is_finite()).then_some(if height > 0.0 {
            solid
        } else {
            Self::EMPTY
        })
    }

    #[inline(always)]
    pub(super) fn half_shared_height(&self, other: &Self) -> f64 {
        half_shared(self.half_height, other.half_height, other.z - self.z)
    }

    #[inline(always)]
    pub(super) fn volumes(&self, other: &Self) -> Areas {
        let shared = self.half_shared_height(other);
        if shared == 0.0 {
            return Areas::DISJOINT;
        }
        // With heights of at most one, volumes are as safe from overflow as areas.
        let scale = 1.0 / larger(larger(self.half_height, other.half_height), LEAST_UNIT);
        let Areas { inter, a, b } = self.ground.areas(&other.ground);
        Areas {
            inter: inter * (shared * scale),
            a: a * (self.half_height * scale),
            b: b * (other.half_height * scale),
        }
    }
}

impl Shape for Cuboid {
    const EMPTY: Self = Self { ground: Rotated::EMPTY, z: 0.0, half_height: 0.0 };

    const OVERLAP_NANOS: usize = Rotated::OVERLAP_NANOS;

    #[inline(always)]
    fn read(rows: Rows<'_, Self>) {
        rows.read_each(Self::new);
    }

    #[inline(always)]
    fn extent(&self, geometry: &Geometry, direction: Direction) -> Option<Extent> {
        self.ground.extent(geometry, direction)
    }

    #[inline(always)]
    fn long_side(&self) -> Option<LongSide> {
        self.ground.long_side()
    }

    #[inline(always)]
    fn overlap(&self, other: &Self, geometry: &Geometry) -> f64 {
        geometry.round(self.volumes(other).ratio(geometry.overlap))
    }
}
