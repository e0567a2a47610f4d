//! Writes a tensor as CSV, with commas, decimal points and no heading.

use crate::error::{Result, refuse};
use crate::shape::MAX_BYTES;
use crate::tensor::Tensor;

/// Writes a line for each row. A tensor of fewer than two dimensions becomes one column.
pub(in crate::formats) fn write(tensor: &Tensor) -> Result<Vec<u8>> {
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
        text += &tensor.dtype().show(number);
        text.push(if (index + 1).is_multiple_of(columns) { '\n' } else { ',' });
        if text.len() > MAX_BYTES {
            return refuse!("the text would be larger than the limit of 4 GiB: save it as `.npy`");
        }
    }
    Ok(text.into())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::dtype::{DType, Number};

    #[test]
    fn a_single_is_written_with_its_own_shortest_digits() {
        let tensor = Tensor::filled(DType::F32, vec![2, 2], Number::Float(0.1)).unwrap();
        assert_eq!(write(&tensor).unwrap(), b"0.1,0.1\n0.1,0.1\n");
    }
}
