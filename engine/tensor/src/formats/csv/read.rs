//! Finds a CSV's headings and its rows of numbers, and checks that the rows form a table.

use std::ops::Range;

use csv::{ReaderBuilder, StringRecord};

use super::cell;
use super::dialect::Dialect;
use crate::dtype::DType;
use crate::error::{Error, Result, refuse};
use crate::formats::options::ReadOptions;
use crate::shape::size;
use crate::tensor::Tensor;

pub(in crate::formats) fn read(bytes: &[u8], options: &ReadOptions) -> Result<Tensor> {
    // A byte-order mark may choose UTF-16.
    let (text, ..) = encoding_rs::UTF_8.decode(bytes);
    let text = text.replace("\r\n", "\n").replace('\r', "\n");
    let skipped: usize = text.split_inclusive('\n').take(options.skip.unwrap_or(0)).map(str::len).sum();
    let dialect = Dialect::of(&text[skipped..], options)?;
    let mut reader = ReaderBuilder::new()
        .has_headers(false)
        .flexible(true)
        .delimiter(dialect.separator)
        .from_reader(&text.as_bytes()[skipped..]);
    let mut table = Table::new(&text, dialect, options);
    let mut record = StringRecord::new();
    while reader.read_record(&mut record).map_err(Error::from_library)? {
        let start = skipped + record.position().map_or(0, |position| position.byte() as usize);
        // A run of spaces counts as one separator.
        let cells = record.iter().filter(|cell| dialect.separator != b' ' || !cell.is_empty());
        table.add_line(start, &cells.map(str::trim).collect::<Vec<_>>())?;
    }
    table.finish()
}

/// The first row of numbers, which the others must match.
#[derive(Clone)]
struct FirstRow {
    /// The row starts at this byte of the text.
    start: usize,
    columns: Range<usize>,
    /// This is set if its cells are 0, 1, 2 and so on, which is how a data frame heads its columns.
    counts_from_zero: bool,
}

/// What is known of the meaning of a point. Between semicolons, it may separate thousands.
enum Point {
    Unseen,
    /// Each point so far could separate thousands. The first was in this cell, of the row that starts at this byte.
    Ambiguous {
        start: usize,
        cell: String,
    },
    Decimal,
}

/// The part of a table that has been read so far.
struct Table<'a> {
    text: &'a str,
    options: &'a ReadOptions,
    dialect: Dialect,
    dtype: DType,
    /// The last line of headings fills these columns.
    heading: Range<usize>,
    first_row: Option<FirstRow>,
    point: Point,
    has_floats: bool,
    rows: usize,
    elements: Vec<u8>,
}

impl<'a> Table<'a> {
    fn new(text: &'a str, dialect: Dialect, options: &'a ReadOptions) -> Self {
        Self {
            text,
            options,
            dialect,
            dtype: options.dtype.unwrap_or(DType::F32),
            heading: 0..0,
            first_row: None,
            point: if dialect.separator == b';' && options.decimal.is_none() { Point::Unseen } else { Point::Decimal },
            has_floats: false,
            rows: 0,
            elements: Vec::new(),
        }
    }

    /// Returns the number of the line for a row that starts at a byte. That byte lies before any empty lines above the
    /// row.
    fn line(&self, start: usize) -> usize {
        let rest = self.text[start..].trim_start_matches('\n');
        self.text[..self.text.len() - rest.len()].matches('\n').count() + 1
    }

    /// Adds a line that starts at a byte of the text. It is blank, a heading or a row of numbers.
    fn add_line(&mut self, start: usize, cells: &[&str]) -> Result<()> {
        let is_filled = |cell: &&str| !cell.is_empty();
        let (Some(first), Some(last)) = (cells.iter().position(is_filled), cells.iter().rposition(is_filled)) else {
            return Ok(());
        };
        if self.rows == 0 && (cell::is_comment(cells[first]) || !cells.iter().any(|text| cell::is_value(text))) {
            self.heading = first..last + 1;
            return Ok(());
        }
        if self.rows == 0 && first < self.heading.start {
            let line = self.line(start);
            return refuse!(
                "line {line}: `{}` has no heading, so it may be a row's label: remove that column, or keep it with `skip` = {}",
                cells[first],
                line - 1
            );
        }
        self.add_row(start, cells, first..last + 1)
    }

    /// Adds a row of numbers, whose cells are all empty outside the columns `filled`.
    fn add_row(&mut self, start: usize, cells: &[&str], filled: Range<usize>) -> Result<()> {
        let counts_from_zero =
            || cells[filled.clone()].iter().enumerate().all(|(index, text)| *text == index.to_string());
        let first_row = || FirstRow { start, columns: filled.clone(), counts_from_zero: counts_from_zero() };
        let first = self.first_row.get_or_insert_with(first_row).clone();
        // An empty cell under a heading is a missing value, and not a trailing separator.
        let columns = filled.start.min(first.columns.start)..filled.end.max(self.heading.end.min(cells.len()));
        for column in columns.clone() {
            let previous = (column > filled.start).then(|| cells[column - 1]);
            let added = self.add_cell(start, previous, cells[column]);
            added.map_err(|error| error.within(format!("line {}, column {}", self.line(start), column + 1)))?;
        }
        if columns.end != first.columns.end {
            return refuse!(
                "line {} has {} value{}, but line {} has {}: make the rows equally long, or leave out headings with `skip`",
                self.line(start),
                columns.len(),
                if columns.len() == 1 { "" } else { "s" },
                self.line(first.start),
                first.columns.len()
            );
        }
        if columns.start < first.columns.start {
            return refuse!(
                "line {}, column {}: the cell is empty: fill it in",
                self.line(first.start),
                columns.start + 1
            );
        }
        self.has_floats = self.has_floats || cells.iter().any(|text| text.contains(['.', ',']));
        self.rows += 1;
        size(self.dtype, &[self.rows, columns.len()]).map(drop)
    }

    /// Adds one cell of the row that starts at a byte. `previous` is the cell on its left.
    fn add_cell(&mut self, start: usize, previous: Option<&str>, text: &str) -> Result<()> {
        let guessed_commas = self.dialect.separator == b',' && self.options.separator.is_none();
        if let Some(previous) = previous.filter(|_| guessed_commas && cell::is_tail_of_number(text)) {
            let fix = "remove thousands separators, set `decimal` to \",\", or set `separator` to \",\" for two";
            return refuse!("`{previous},{text}` may be one number: {fix}");
        }
        let bits = match cell::parse(text, self.dtype, self.dialect.has_decimal_comma) {
            Err(why) if self.rows == 0 => {
                return refuse!("{why} (if this line is a heading, set `skip` to {})", self.line(start));
            }
            parsed => parsed?,
        };
        self.elements.extend_from_slice(&bits.to_le_bytes()[..self.dtype.size()]);
        if !matches!(self.point, Point::Decimal) && text.contains('.') {
            if !cell::may_group_thousands(text) {
                self.point = Point::Decimal;
            } else if matches!(self.point, Point::Unseen) {
                self.point = Point::Ambiguous { start, cell: text.to_owned() };
            }
        }
        Ok(())
    }

    fn finish(self) -> Result<Tensor> {
        if let Point::Ambiguous { start, cell } = &self.point {
            return refuse!(
                "line {}: between semicolons, the point in `{cell}` may separate thousands: remove it, or set `decimal` to \".\"",
                self.line(*start)
            );
        }
        let Some(first) = &self.first_row else { return refuse!("it has no row of numbers") };
        // A single 0 is too common as data to be taken for a heading, and so is a count in a table of integers.
        let is_settled_by_options = self.options.skip.is_some() || self.options.shape.is_some();
        if first.counts_from_zero && first.columns.len() > 1 && self.has_floats && !is_settled_by_options {
            let line = self.line(first.start);
            return refuse!(
                "line {line} counts from 0, so it may be a heading: set `skip` to {line}, or to {} to keep it",
                line - 1
            );
        }
        Tensor::from_bytes(self.dtype, self.elements.into()).reshape(vec![self.rows, first.columns.len()])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shown(text: &str) -> String {
        read(text.as_bytes(), &ReadOptions::default())
            .map_or_else(|error| error.to_string(), |tensor| tensor.to_string())
    }

    #[test]
    fn headings_blank_lines_and_empty_margins_are_left_out() {
        assert_eq!(shown("Title\n;x;y\n;1;2;\n\n;3;4;\n"), "f32[2, 2] {1, 2, 3, 4}");
    }

    #[test]
    fn one_plain_decimal_point_settles_all_the_others() {
        assert_eq!(shown("1.234;2\n3;0.5"), "f32[2, 2] {1.234, 2, 3, 0.5}");
        assert!(shown("1;2\n\n3;1.234").starts_with("line 3: between semicolons, the point in `1.234`"));
    }

    #[test]
    fn a_count_from_zero_is_data_only_among_integers() {
        assert_eq!(shown("0,1\n5,6"), "f32[2, 2] {0, 1, 5, 6}");
        assert!(shown("0,1\n5,6.5").starts_with("line 1 counts from 0"));
    }

    #[test]
    fn a_row_that_starts_early_shows_a_gap_in_the_first() {
        assert_eq!(shown(",2\n3,4"), "line 1, column 1: the cell is empty: fill it in");
    }
}
