//! Tests of tensor files and random tensors, against the formats' specifications, NumPy and arithmetic.

use std::fs;
use std::path::Path;
use std::process::Command;

use kscript_tensor::{DType, Number, ReadOptions, Tensor, encode_tensor, random, read_tensor};

fn read(name: &str, bytes: impl AsRef<[u8]>, options: &ReadOptions) -> Result<Tensor, String> {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join(name), bytes).unwrap();
    read_tensor(&folder.path().join(name), options).map_err(|error| error.to_string())
}

/// Reads a file with these bytes. `expected` is the tensor as it is shown, or else a part of the error.
#[track_caller]
fn check(name: &str, bytes: impl AsRef<[u8]>, options: &ReadOptions, expected: &str) {
    match read(name, bytes, options) {
        Ok(tensor) => assert_eq!(tensor.to_string(), expected),
        Err(error) => assert!(error.contains(expected), "expected `{expected}` in: {error}"),
    }
}

fn plain() -> ReadOptions {
    ReadOptions::default()
}

fn typed(dtype: DType) -> ReadOptions {
    ReadOptions { dtype: Some(dtype), ..plain() }
}

fn encoded(name: &str, tensor: &Tensor) -> Vec<u8> {
    encode_tensor(Path::new(name), tensor).unwrap().to_vec()
}

fn npy(descr: &str, fortran: &str, shape: &str, data: &[u8]) -> Vec<u8> {
    let header = format!("{{'descr': {descr}, 'fortran_order': {fortran}, 'shape': ({shape}), }}\n");
    [b"\x93NUMPY\x01\x00", &(header.len() as u16).to_le_bytes()[..], header.as_bytes(), data].concat()
}

fn safetensors(header: &str, data: &[u8]) -> Vec<u8> {
    [&(header.len() as u64).to_le_bytes(), header.as_bytes(), data].concat()
}

#[test]
fn npy_is_read_or_refused() {
    for (bytes, expected) in [
        (npy("'>i2'", "True", "2, 2", &[0, 1, 0, 3, 0, 2, 255, 252]), "i16[2, 2] {1, 2, 3, -4}"),
        (npy("'<f2'", "False", "", &[0, 0x3e]), "f16[] {1.5}"),
        (npy("'|b1'", "False", "2,", &[1, 0]), "u8[2] {1, 0}"),
        (npy("'<f4'", "False", "2,", &[0; 7]), "needs 8 bytes, but it has 7"),
        (npy("'|u1'", "False", "2,", &[0; 3]), "more data follows"),
        (npy("'<c8'", "False", "1,", &[0; 8]), "its elements are `<c8`"),
        (npy("[('x', '<f4')]", "False", "1,", &[0; 4]), "its elements are records"),
        (npy("'<f4'", "False", "65536, 65536", &[]), "limit of 4 GiB"),
        (npy("'<f4'", "False", "4294967296, 4294967296, 0", &[]), "limit of 4 GiB"),
        (npy(&"[".repeat(5000), "False", "1,", &[]), "header is damaged"),
        (b"\x93NUMPY\x02\x00\xff\xff\xff\xff".into(), "header claims 4294967295 bytes"),
        (b"1,2".into(), "not a `.npy` file"),
    ] {
        check("a.npy", bytes, &plain(), expected);
    }
}

#[test]
fn safetensors_are_chosen_by_name() {
    let two = safetensors(
        r#"{"__metadata__":{"format":"pt"},"weight":{"dtype":"BF16","shape":[1,2],"data_offsets":[1,5]},
            "mask":{"dtype":"BOOL","shape":[],"data_offsets":[0,1]}}"#,
        &[1, 0xc0, 0x3f, 0, 0xc0],
    );
    let named = |name: &str| ReadOptions { name: Some(name.into()), ..plain() };
    check("a.safetensors", &two, &named("weight"), "bf16[1, 2] {1.5, -2}");
    check("a.safetensors", &two, &named("mask"), "u8[] {1}");
    check("a.safetensors", &two, &named("bias"), "holds `mask`, `weight`, but no `bias`");
    check("a.safetensors", &two, &plain(), "give the `name` of one: `mask`, `weight`");
    check("a.safetensors", &two[..two.len() - 1], &named("mask"), "announces 5 bytes of elements, but it has 4");
    let huge = safetensors(r#"{"a":{"dtype":"U8","shape":[5000000000],"data_offsets":[0,5000000000]}}"#, &[]);
    check("a.safetensors", huge, &plain(), "limit of 4 GiB");
}

#[test]
fn a_csv_reads_the_same_however_it_was_saved() {
    for text in [
        "1,2.5\n-3,4",
        "\u{feff}1,2.5\r\n-3,4\r\n",
        "1,2.5\r-3,4\r",
        "Results, final\n\nx1;x2\n1;2.5;\n;;\n-3;4;\n\n",
        "a\tb\n1\t2.5\t\n\u{2212}3\t4\t\n",
        "# 2 rows\n\"1\", 2.5\n-3,\t+4e0\n",
        ",1,2.5\n,-3,4\n",
    ] {
        check("a.CSV", text, &plain(), "f32[2, 2] {1, 2.5, -3, 4}");
    }
    let utf16: Vec<_> = "\u{feff}1\t2\n".encode_utf16().flat_map(u16::to_le_bytes).collect();
    check("a.csv", utf16, &plain(), "f32[1, 2] {1, 2}");
    let comma = ReadOptions { decimal: Some(",".into()), ..plain() };
    check("a.csv", "1,5\n2,25\n", &comma, "f32[2, 1] {1.5, 2.25}");
    check("a.csv", "\"1,5\",\"2,25\"\n", &comma, "f32[1, 2] {1.5, 2.25}");
    check("a.csv", "1.234;0.5\n", &plain(), "f32[1, 2] {1.234, 0.5}");
}

#[test]
fn a_doubtful_csv_is_refused_with_its_line() {
    for (text, expected) in [
        ("a;b\r\n\r\n1,5;2\r\n", "line 3, column 1: `1,5` is not a number: for a decimal comma set `decimal`"),
        ("1,2\n\"1,234.5\",2\n", "line 2, column 1: `1,234.5` is not a number"),
        ("1,000.5\n", "line 1, column 2: `1,000.5` may be one number"),
        ("5;1.234\n", "line 1: between semicolons, the point in `1.234`"),
        ("1,2\n\n3\n", "line 3 has 1 value, but line 1 has 2"),
        ("1,2,3\n4,,6\n", "line 2, column 2: the cell is empty"),
        (",2\n3,4\n", "line 1, column 1: the cell is empty"),
        ("a,b\n1,\n2,\n", "line 2, column 2: the cell is empty"),
        ("x,1\n2,3\n", "set `skip` to 1"),
        ("N/A\n2\n", "line 1, column 1: `N/A` is not a number"),
        (",a\n0,7\n", "line 2: `0` has no heading"),
        ("1e39\n", "`1e39` does not fit f32"),
        ("a,b\n", "no row of numbers"),
    ] {
        check("a.csv", text, &plain(), expected);
    }
}

#[test]
fn csv_integers_are_exact() {
    for (dtype, text, expected) in [
        (DType::U64, "18446744073709551615,0.0", "u64[1, 2] {18446744073709551615, 0}"),
        (DType::I64, "-9.007199254740993e15,1200e-2", "i64[1, 2] {-9007199254740993, 12}"),
        (DType::I64, "1.0000000000000000001", "is not a whole number"),
        (DType::U64, "-1", "does not fit u64"),
        (DType::I8, "128", "does not fit i8"),
    ] {
        check("a.csv", text, &typed(dtype), expected);
    }
}

#[test]
fn every_float_survives_a_csv() {
    let halves = Tensor::from_bytes(DType::U16, (0..=u16::MAX).flat_map(u16::to_le_bytes).collect::<Vec<_>>().into());
    let noise = random(DType::U64, vec![20_000], 1, None, None).unwrap();
    for (bits, dtype) in [(&halves, DType::F16), (&halves, DType::Bf16), (&noise, DType::F32), (&noise, DType::F64)] {
        let tensor = bits.view(dtype).unwrap();
        let back = read("a.csv", encoded("a.csv", &tensor), &typed(dtype)).unwrap();
        let canonical = |number| Some(dtype.to_f64(number)).filter(|value| !value.is_nan()).map(f64::to_bits);
        assert!(back.elements().map(canonical).eq(tensor.elements().map(canonical)), "{dtype}");
    }
}

#[test]
fn raw_bytes_take_a_dtype_and_a_shape() {
    let shaped = |shape: &[usize]| ReadOptions { shape: Some(shape.into()), ..typed(DType::I16) };
    check("a", [1, 255], &plain(), "u8[2] {1, 255}");
    check("a.bin", [1, 1, 255, 255], &shaped(&[2, 1]), "i16[2, 1] {257, -1}");
    check("a.bin", [0; 4], &shaped(&[3]), "the shape [3] has 3 elements, but there are 2");
    check("a.bin", [0; 3], &typed(DType::I16), "3 bytes are not a whole number of elements of i16");
    check("a.npy", npy("'|u1'", "False", "1,", &[0]), &typed(DType::I16), "it holds u8, not i16");
    let huge = tempfile::NamedTempFile::new().unwrap();
    huge.as_file().set_len(5 << 30).unwrap();
    assert!(read_tensor(huge.path(), &plain()).unwrap_err().to_string().contains("limit of 4 GiB"));
}

#[test]
fn a_format_refuses_what_it_cannot_hold() {
    for (name, dtype, shape, expected) in [
        ("a.png", DType::F32, vec![2, 2], "holds u8 or u16, not f32"),
        ("a.png", DType::U8, vec![2, 2, 5], "has [2, 2, 5]"),
        ("a.png", DType::U8, vec![0, 2], "has [0, 2]"),
        ("a.csv", DType::U8, vec![2, 2, 2], "at most 2 dimensions"),
    ] {
        let error = encode_tensor(Path::new(name), &Tensor::zeros(dtype, shape).unwrap()).unwrap_err().to_string();
        assert!(error.contains(expected), "{error}");
    }
}

#[test]
fn a_damaged_file_is_refused_or_stays_small() {
    let tensor = random(DType::U16, vec![2, 3, 3], 0, None, None).unwrap();
    for name in ["a.npy", "a.safetensors", "a.png"] {
        let whole = encoded(name, &tensor);
        assert_eq!(read(name, &whole, &plain()).unwrap(), tensor);
        for at in 0..whole.len() {
            // A file that is cut short may still be read whole, since a PNG's last chunk holds no pixels.
            assert!(read(name, &whole[..at], &plain()).ok().is_none_or(|found| found == tensor), "{name} cut at {at}");
            for byte in [0, b'9', b'(', 255] {
                let damaged = [&whole[..at], &[byte], &whole[at + 1..]].concat();
                assert!(read(name, damaged, &plain()).ok().is_none_or(|found| found.count() == 18), "{name} at {at}");
            }
        }
    }
}

/// The expected values are the first outputs of the reference SplitMix64 for the seed 0.
#[test]
fn a_seed_keeps_its_elements() {
    let outputs = [0xe220_a839_7b1d_cdaf_u64, 0x6e78_9e6a_a1b9_65f4, 0x06c4_5d18_8009_454f];
    let drawn = |dtype| random(dtype, vec![3], 0, None, None).unwrap().elements().collect::<Vec<_>>();
    assert_eq!(drawn(DType::U64), outputs.map(|bits| Number::Integer(bits as i64)));
    assert_eq!(drawn(DType::I8), outputs.map(|bits| Number::Integer((bits >> 56) as i64 - 128)));
    assert_eq!(drawn(DType::F64), outputs.map(|bits| Number::Float((bits >> 11) as f64 / (1u64 << 53) as f64)));
}

#[test]
fn random_elements_fill_their_range_evenly() {
    for dtype in DType::ALL {
        let low = if dtype.is_float() || dtype.is_signed() { -2 } else { 3 };
        let high = low + if dtype.is_float() { 4 } else { 3 };
        let tensor = random(dtype, vec![20_000], 5, Some(Number::Integer(low)), Some(Number::Integer(high))).unwrap();
        let mut counts = [0; 4];
        for number in tensor.elements() {
            counts[usize::try_from(dtype.to_f64(number).floor() as i64 - low).unwrap()] += 1;
        }
        assert!(counts.iter().all(|count| (4750..5250).contains(count)), "{dtype}: {counts:?}");
    }
}

#[test]
#[ignore = "needs python3-numpy"]
fn python_and_kscript_read_each_others_files() {
    let folder = tempfile::tempdir().unwrap();
    let python = |step: &str| {
        let script = crate::common::root().join("tests/fixtures/numpy/tensor_files.py");
        crate::common::output(Command::new("/usr/bin/python3").arg(script).arg(step).current_dir(&folder))
    };
    let listing = python("write");
    for line in listing.lines() {
        let (name, expected) = line.split_once(' ').unwrap();
        let path = folder.path().join(name);
        let found = read_tensor(&path, &plain());
        let Ok(tensor) = found else {
            assert!(found.unwrap_err().to_string().contains(expected), "{line}");
            continue;
        };
        assert_eq!(tensor.to_string(), expected, "{name}");
        let formats: &[_] = if name.ends_with(".png") { &["png"] } else { &["npy", "safetensors", "csv"] };
        for format in formats.iter().filter(|&&format| format != "csv" || tensor.shape().len() == 2) {
            let copy = format!("{name}.{format}");
            fs::write(folder.path().join(&copy), encoded(&copy, &tensor)).unwrap();
        }
    }
    assert_eq!(python("check"), "288 arrays and 8 images agree\n");
}
