// Makes the inputs and the expected output of kernels/sharpen.c, for hunt.rhai and accumulator.rhai.

// Returns one pixel of the test image: a checkerboard of 93 and 153, with 0 in the border around it.
fn pixel(y, x, height, width) {
    if y < 0 || y >= height || x < 0 || x >= width { 0 } else { 93 + (y / 8 + x / 8) % 2 * 60 }
}

// Launches the filter on four cores. Returns the debugger, the output buffer and the expected output.
fn launch(elf) {
    const WIDTH = 48;
    const HEIGHT = 32;
    // The weights of the 5x5 filter, in 256ths.
    const TAPS = [
        -1, -4, -6, -4, -1,
        -4, -16, -24, -16, -4,
        -6, -24, 476, -26, -6,
        -4, -16, -24, -16, -4,
        -1, -4, -6, -4, -1,
    ];
    // The image has a border of two pixels on each side.
    let image = ks::tensor("u8", [HEIGHT + 4, WIDTH + 4]);
    for i in 0..image.count { image.set(i, pixel(i / (WIDTH + 4) - 2, i % (WIDTH + 4) - 2, HEIGHT, WIDTH)); }
    let expected = ks::tensor("u8", [HEIGHT, WIDTH]);
    for i in 0..expected.count {
        let sum = 0;
        for tap in 0..25 { sum += TAPS[tap] * image.get([i / WIDTH + tap / 5, i % WIDTH + tap % 5]); }
        expected.set(i, min(255, (max(0, sum) + 128) / 256));
    }

    let dbg = ks::load(elf ?? ks::here("kernels/sharpen.elf"), #{ cores: 4 });
    let result = dbg.output("result", "u8", [HEIGHT, WIDTH]);
    let weights = dbg.input("weights", ks::tensor("i16", [25], TAPS));
    dbg.launch("sharpen", [dbg.input("image", image), weights, result, WIDTH, HEIGHT]);
    #{ dbg: dbg, output: result, expected: expected }
}
