//! The rule for one pixel, written out.

pub(super) struct Reference<'a> {
    /// Row-major, of this shape.
    pub(super) prototypes: &'a [f64],
    pub(super) shape: [usize; 3],
    pub(super) size: [usize; 2],
    pub(super) region: [f64; 4],
    pub(super) threshold: f64,
}

impl Reference<'_> {
    /// One object's frame, row by row.
    pub(super) fn mask(&self, weights: &[f64], corners: [f64; 4]) -> Vec<bool> {
        let ([height, width], [_, rows, columns]) = (self.size, self.shape);
        let sum = |cell: usize| {
            let values = self.prototypes.iter().skip(cell).step_by(rows * columns);
            values
                .zip(weights)
                .fold(0.0, |sum, (&value, &weight)| sum + weight as f32 * value as f32)
        };
        let sums: Vec<f32> = (0..rows * columns).map(sum).collect();
        let [x1, y1, x2, y2] = self.region;
        let is_set = |x: usize, y: usize| {
            let along = |row| sample(x, width, [x1, x2], columns, |at| sums[row * columns + at]);
            sample(y, height, [y1, y2], rows, along) > self.threshold as f32
        };
        let pixels = (0..height).flat_map(|y| (0..width).map(move |x| (x, y)));
        pixels.map(|(x, y)| holds(corners, x, y) && is_set(x, y)).collect()
    }

    /// The bounds of the pixels that a box holds, or zeros.
    pub(super) fn window(&self, [x1, y1, x2, y2]: [f64; 4]) -> [usize; 4] {
        let held = |low, high, len| (0..len).filter(move |&at| (low..high).contains(&(at as f64)));
        let (columns, rows) = (held(x1, x2, self.size[1]), held(y1, y2, self.size[0]));
        match (columns.clone().min().zip(columns.max()), rows.clone().min().zip(rows.max())) {
            (Some((left, right)), Some((top, bottom))) => [left, top, right + 1, bottom + 1],
            _ => [0; 4],
        }
    }
}

fn holds([x1, y1, x2, y2]: [f64; 4], x: usize, y: usize) -> bool {
    (x1..x2).contains(&(x as f64)) && (y1..y2).contains(&(y as f64))
}

/// Interpolates `value` at the centre of one of `pixels` that cover the cells from `from` to `to`.
fn sample(
    pixel: usize,
    pixels: usize,
    [from, to]: [f64; 2],
    cells: usize,
    value: impl Fn(usize) -> f32,
) -> f32 {
    let centre = (from - 0.5) + (pixel as f64 + 0.5) * ((to - from) / pixels as f64);
    let centre = centre.clamp(0.0, (cells - 1) as f64);
    let (low, share) = (centre.floor() as usize, centre.fract() as f32);
    value(low) * (1.0 - share) + value((low + 1).min(cells - 1)) * share
}
