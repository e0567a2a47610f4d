// What the scripts share. Everything is printed as JSON, which is the same text in both languages.
fn load(kernel) { ks::load(`tests/kernels/${kernel}.elf`) }

fn load(kernel, options) { ks::load(`tests/kernels/${kernel}.elf`, options) }

fn show(label, value) { print(`${label}: ${ks::json(value)}`); }

fn stop(label, stop) {
    let result = if stop.result == () { "" } else { ` -> ${ks::json(stop.result)}` };
    print(`${label}: ${stop.reason} in ${stop.func ?? "nothing"}: ${stop.message}${result}`);
}

fn attempt(label, work) {
    try { show(label, work.call()); } catch (error) { print(`${label} fails: ${error}`); }
}
