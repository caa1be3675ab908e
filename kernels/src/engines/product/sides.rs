//! The two sides of a matrix, and sizes along both.

/// A side of the result. The left factor spans its rows (M), and the right factor its columns (N).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Side {
    Rows,
    Columns,
}

impl Side {
    pub(super) const BOTH: [Self; 2] = [Self::Rows, Self::Columns];

    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Rows => "rows",
            Self::Columns => "columns",
        }
    }
}

/// The size of a matrix, a tile or a grid.
#[derive(Clone, Copy, Debug)]
pub(super) struct Size {
    pub(super) rows: usize,
    pub(super) columns: usize,
}

impl Size {
    pub(super) fn from_fn(along: impl Fn(Side) -> usize) -> Self {
        Self { rows: along(Side::Rows), columns: along(Side::Columns) }
    }

    pub(super) fn along(self, side: Side) -> usize {
        match side {
            Side::Rows => self.rows,
            Side::Columns => self.columns,
        }
    }

    pub(super) fn area(self) -> usize {
        self.rows * self.columns
    }

    /// The grid of tiles that covers a matrix of this size.
    pub(super) fn in_tiles_of(self, tile: Self) -> Self {
        Self::from_fn(|side| self.along(side).div_ceil(tile.along(side)))
    }
}
