//! Cells over an image, and the moves between them.

use std::{cmp::Reverse, collections::BinaryHeap};

use irl::{Error, message, option};
use rustc_hash::FxHashMap;

use super::GridOptions;

const MOST_CELLS: usize = 4_200_000;

/// Each move's name and its change of column and row. The first four are straight.
pub(super) const MOVES: [(&str, isize, isize); 8] = [
    ("north", 0, -1),
    ("east", 1, 0),
    ("south", 0, 1),
    ("west", -1, 0),
    ("north-east", 1, -1),
    ("south-east", 1, 1),
    ("south-west", -1, 1),
    ("north-west", -1, -1),
];

/// The length of a move, in cells.
pub(super) fn length(way: usize) -> f64 {
    let (_, across, down) = MOVES[way];
    (across as f64).hypot(down as f64)
}

/// Cells are numbered row by row. Those at the right and bottom edges may be cut short.
pub(super) struct Lattice {
    /// The image's width and height.
    pub pixels: (u32, u32),
    side: u32,
    columns: usize,
    ways: usize,
    open: Vec<bool>,
}

impl Lattice {
    pub fn new(width: u32, height: u32, options: &GridOptions) -> Result<Self, Error> {
        let (side, ways) = (options.cell, options.moves.unwrap_or(MOVES.len()));
        if ways != 4 && ways != 8 {
            return Err(Error::input(message![
                option("moves"),
                format!(" is {ways}; give 4 or 8")
            ]));
        }
        if side == 0 || side >= width.max(height) {
            let range =
                format!("give at least 1, and less than the image's {width} x {height} pixels");
            return Err(Error::input(message![option("cell"), format!(" is {side}; {range}")]));
        }
        let (columns, rows) = (width.div_ceil(side) as usize, height.div_ceil(side) as usize);
        if columns * rows > MOST_CELLS {
            let excess =
                format!("{columns} x {rows} cells is past the limit of {MOST_CELLS}; raise ");
            return Err(Error::input(message![excess, option("cell")]));
        }
        Ok(Self { pixels: (width, height), side, columns, ways, open: vec![true; columns * rows] })
    }

    /// Closes the given cells, and any that this leaves without a move.
    pub fn block(&mut self, blocked: impl Iterator<Item = bool>) -> Result<(), Error> {
        self.open = blocked.map(|blocked| !blocked).collect();
        self.open = (0..self.cells())
            .map(|cell| self.open[cell] && self.moves(cell).next().is_some())
            .collect();
        match self.open.contains(&true) {
            true => Ok(()),
            false => Err(Error::input(message![
                "every cell is blocked; the ",
                option("blocked"),
                " image must be black where it is open"
            ])),
        }
    }

    pub fn cells(&self) -> usize {
        self.open.len()
    }

    /// The side of a cell, in pixels.
    pub fn side(&self) -> f64 {
        self.side.into()
    }

    /// The distance between two cells, in cells.
    pub fn cells_apart(&self, a: usize, b: usize) -> f64 {
        let ([ax, ay], [bx, by]) = (self.centre(a), self.centre(b));
        (ax - bx).hypot(ay - by) / self.side()
    }

    pub fn has_diagonals(&self) -> bool {
        self.ways > 4
    }

    pub fn is_open(&self, cell: usize) -> bool {
        self.open[cell]
    }

    pub fn open_cells(&self) -> impl Iterator<Item = usize> + Clone {
        (0..self.cells()).filter(|&cell| self.open[cell])
    }

    pub fn label(&self, cell: usize) -> String {
        format!("x{}y{}", cell % self.columns, cell / self.columns)
    }

    pub fn centre(&self, cell: usize) -> [f64; 2] {
        [cell % self.columns, cell / self.columns]
            .map(|index| (index as f64 + 0.5) * f64::from(self.side))
    }

    pub fn cell_of_pixel(&self, x: u32, y: u32) -> usize {
        (y / self.side) as usize * self.columns + (x / self.side) as usize
    }

    /// The cell of a point, unless it is off the image.
    pub fn cell_of_point(&self, [x, y]: [f64; 2]) -> Option<usize> {
        let pixel = |at: f64, size: u32| (0.0..f64::from(size)).contains(&at).then_some(at as u32);
        Some(self.cell_of_pixel(pixel(x, self.pixels.0)?, pixel(y, self.pixels.1)?))
    }

    /// Each move from a cell, with the cell it reaches. None cuts the corner of a blocked cell.
    pub fn moves(&self, cell: usize) -> impl Iterator<Item = (usize, usize)> {
        let shifted = move |across, down| {
            let column = (cell % self.columns)
                .checked_add_signed(across)
                .filter(|&column| column < self.columns)?;
            let to = (cell / self.columns).checked_add_signed(down)? * self.columns + column;
            self.open.get(to)?.then_some(to)
        };
        MOVES[..self.ways].iter().enumerate().filter_map(move |(way, &(_, across, down))| {
            shifted(across, 0).and(shifted(0, down)).and(shifted(across, down)).map(|to| (way, to))
        })
    }

    /// The cells after `from` on a shortest way to `to`, keeping closest to the straight line.
    pub fn join(&self, from: usize, to: usize) -> Option<Vec<usize>> {
        let place = |cell: usize| ((cell % self.columns) as i64, (cell / self.columns) as i64);
        let ((x0, y0), (x1, y1)) = (place(from), place(to));
        // Whole numbers, so that equally short ways tie exactly.
        let (straight, diagonal) = if self.has_diagonals() { (1000, 1414) } else { (1000, 2000) };
        let distance = |a: usize, b: usize| {
            let (across, down) = ((place(a).0 - place(b).0).abs(), (place(a).1 - place(b).1).abs());
            across.min(down) * diagonal + (across - down).abs() * straight
        };
        let off_line =
            |cell| ((place(cell).0 - x0) * (y1 - y0) - (place(cell).1 - y0) * (x1 - x0)).abs();

        let mut came_from = FxHashMap::default();
        let mut frontier = BinaryHeap::from([Reverse((0, 0, 0, from, from))]);
        while let Some(Reverse((_, _, travelled, cell, before))) = frontier.pop() {
            if came_from.contains_key(&cell) {
                continue;
            }
            came_from.insert(cell, before);
            if cell == to {
                let back = std::iter::successors(Some(to), |cell| came_from.get(cell).copied());
                let mut way: Vec<usize> = back.take_while(|&cell| cell != from).collect();
                way.reverse();
                return Some(way);
            }
            for (_, next) in self.moves(cell) {
                let travelled = travelled + distance(cell, next);
                frontier.push(Reverse((
                    travelled + distance(next, to),
                    off_line(next),
                    travelled,
                    next,
                    cell,
                )));
            }
        }
        None
    }
}
