//! The layout of a CSV: its separator, its headings and its rows. What could be read in two ways is refused.

use csv::{ReaderBuilder, StringRecord};

use super::{ReadOptions, csv_cell as cell, failed};
use crate::error::refuse;
use crate::tensor::{MAX_BYTES, size};
use crate::{DType, Error, Result, Tensor};

pub(super) fn read(bytes: &[u8], options: &ReadOptions) -> Result<Tensor> {
    let dtype = options.dtype.unwrap_or(DType::F32);
    let text = encoding_rs::UTF_8.decode(bytes).0.replace("\r\n", "\n").replace('\r', "\n");
    let skipped: usize = text.split_inclusive('\n').take(options.skip.unwrap_or(0)).map(str::len).sum();
    let separator = separator(&text[skipped..], options)?;
    let decimal_comma = match options.decimal.as_deref() {
        None | Some(".") => false,
        Some(",") => true,
        Some(other) => return refuse!("`decimal` is \".\" or \",\", not {other:?}"),
    };
    // A record's position lies before the empty lines that precede it.
    let line = |at: usize| text[..text.len() - text[at..].trim_start_matches('\n').len()].matches('\n').count() + 1;
    let mut reader = ReaderBuilder::new()
        .has_headers(false)
        .flexible(true)
        .delimiter(separator)
        .from_reader(&text.as_bytes()[skipped..]);

    let (mut record, mut elements, mut rows) = (StringRecord::new(), Vec::new(), 0);
    let (mut first, mut heading) = (None, 0..0);
    let (mut grouped, mut point_is_decimal) = (None, separator != b';' || options.decimal.is_some());
    // Where a first row that counts from 0 is, and whether any later cell is written as a float.
    let (mut counting, mut has_floats) = (None, false);
    while reader.read_record(&mut record).map_err(failed)? {
        let at = skipped + record.position().map_or(0, |position| position.byte() as usize);
        let cells: Vec<_> = record.iter().filter(|cell| separator != b' ' || !cell.is_empty()).map(str::trim).collect();
        let Some(indent) = cells.iter().position(|cell| !cell.is_empty()) else { continue };
        let end = cells.iter().rposition(|cell| !cell.is_empty()).map_or(0, |last| last + 1);
        if rows == 0 && (cell::is_comment(cells[indent]) || !cells.iter().any(|text| cell::is_value(text))) {
            heading = indent..end;
            continue;
        }
        let (first_at, first_indent, first_end) = *first.get_or_insert((at, indent, end));
        if rows == 0 && heading.start > indent {
            return refuse!(
                "line {}: `{}` has no heading, so it may be a row's label: remove that column, or keep it with `skip` = {}",
                line(at),
                cells[indent],
                line(at) - 1
            );
        }
        // An empty cell under a heading is a missing value, not a trailing separator.
        let end = end.max(heading.end.min(cells.len()));
        for (column, &text) in cells.iter().enumerate().take(end).skip(indent.min(first_indent)) {
            let place = |error: Error| error.within(format!("line {}, column {}", line(at), column + 1));
            if separator == b',' && options.separator.is_none() && column > indent && cell::is_tail(text) {
                let split = format!("`{},{text}` may be one number", cells[column - 1]);
                let fix = "remove thousands separators, set `decimal` to \",\", or set `separator` to \",\" for two";
                return refuse!("{split}: {fix}").map_err(place);
            }
            let bits = cell::parse(text, dtype, decimal_comma).or_else(|why| match rows {
                0 => refuse!("{why} (if this line is a heading, set `skip` to {})", line(at)),
                _ => Err(why),
            });
            elements.extend_from_slice(&bits.map_err(place)?.to_le_bytes()[..dtype.size()]);
            if !point_is_decimal && text.contains('.') {
                point_is_decimal = !cell::may_be_grouped(text);
                grouped.get_or_insert_with(|| (at, text.to_owned()));
            }
        }
        if end != first_end {
            return refuse!(
                "line {} has {}, but line {} has {}: make the rows equally long, or leave out headings with `skip`",
                line(at),
                values(end - first_indent.min(indent)),
                line(first_at),
                first_end - first_indent
            );
        }
        if indent < first_indent {
            return refuse!("line {}, column {}: the cell is empty: fill it in", line(first_at), indent + 1);
        }
        if rows == 0 {
            counting =
                cells[indent..end].iter().zip(0usize..).all(|(text, column)| *text == column.to_string()).then_some(at);
        }
        has_floats = has_floats || cells.iter().any(|text| text.contains(['.', ',']));
        rows += 1;
        size(dtype, &[rows, end - indent])?;
    }
    if let Some((at, text)) = grouped.filter(|_| !point_is_decimal) {
        return refuse!(
            "line {}: between semicolons, the point in `{text}` may separate thousands: remove it, or set `decimal` to \".\"",
            line(at)
        );
    }
    let Some((_, indent, end)) = first else { return refuse!("it has no row of numbers") };
    // A data frame numbers its columns so. A single 0 is too common as data.
    let may_be_heading = has_floats && end - indent > 1 && options.skip.is_none() && options.shape.is_none();
    if let Some(line) = counting.filter(|_| may_be_heading).map(line) {
        return refuse!(
            "line {line} counts from 0, so it may be a heading: set `skip` to {line}, or to {} to keep it",
            line - 1
        );
    }
    Tensor::from_bytes(dtype, elements.into()).reshape(vec![rows, end - indent])
}

fn values(count: usize) -> String {
    format!("{count} value{}", if count == 1 { "" } else { "s" })
}

/// Judges by the last row of numbers, since a title may contain any punctuation.
fn separator(text: &str, options: &ReadOptions) -> Result<u8> {
    let is_row = |line: &&str| line.contains(|c: char| c.is_ascii_digit()) || line.contains(['\t', ';', '|', ',']);
    let row = text.lines().map(|line| line.trim_matches(' ')).rfind(is_row).unwrap_or_default();
    let has_comma = row.contains(',') && options.decimal.as_deref() != Some(",");
    // Beside another separator, a tab is only padding.
    let is_padded = row.contains(",\t") || row.contains("\t,") || row.trim_matches('\t').split('\t').count() == 1;
    match options.separator.as_deref().map(str::as_bytes) {
        Some(&[separator]) if !separator.is_ascii_alphanumeric() && !b"\"\n\r.+-".contains(&separator) => Ok(separator),
        Some(_) => refuse!("`separator` is one character that no number contains, such as \";\", \"\\t\" or \" \""),
        None if row.contains(';') => Ok(b';'),
        None if row.contains('|') => Ok(b'|'),
        None if row.contains('\t') && !(has_comma && is_padded) => Ok(b'\t'),
        None if options.decimal.as_deref() == Some(",") && !row.contains("\",") && !row.contains(",\"") => Ok(b';'),
        None => Ok(b','),
    }
}

pub(super) fn write(tensor: &Tensor) -> Result<Vec<u8>> {
    let columns = match *tensor.shape() {
        [] | [_] if tensor.count() > 0 => 1,
        [rows, columns] if rows > 0 && columns > 0 => columns,
        ref shape => {
            return refuse!(
                "a CSV has at most 2 dimensions and is not empty, but this tensor has {shape:?}: save it as `.npy`"
            );
        }
    };
    let mut text = String::new();
    for (index, number) in tensor.elements().enumerate() {
        text += &cell::show(number, tensor.dtype());
        text.push(if (index + 1).is_multiple_of(columns) { '\n' } else { ',' });
        if text.len() > MAX_BYTES {
            return refuse!("the text would be larger than the limit of 4 GiB: save it as `.npy`");
        }
    }
    Ok(text.into())
}
