let dbg = ks::load("tests/kernels/board.elf", #{
    cores: 2, vl: "smallest", args: ["two words"], environment: #{ NAME: "value" }, stdin: "in:",
    mounts: #{ "/data": "tests/kernels" }, copy_on_write: true,
    memory: [
        #{ name: "shared", address: 0x60000000, size: 4096 },
        #{ address: 0x70000000, size: 64, per_core: true },
    ],
});
dbg.copy_on_write();
ks::assert(dbg.read_file("/data/board.c").starts_with("//"));
dbg.peripheral(0x50000000, 8, #{
    read: |hook| if hook.offset == 4 { 0x40200000 } else { 0x1fe },
    write: |hook| print(`write ${hook.offset} ${hook.size} ${hook.value.to_hex()}`),
});
dbg.csr(0x7c0, #{ read: || 8, write: |hook| print(`csr ${hook.value}`) });
dbg.instruction(0x7f, 0x0b, |hook| switch (hook.word >> 12) & 7 {
    0 => hook.rs1 + hook.rs2,
    1 => {
        hook.dma(hook.rs1, hook.rs2, 4, 7);
        hook.dma_2d(hook.rs1 + 4, 8, hook.rs2 + 12, -4, 4, 2, 7);
    }
    2 => hook.dma_wait(7),
    3 => hook.signal(hook.rs1),
    4 => hook.barrier(),
    5 => hook.wait(hook.rs1),
    6 => {
        hook.output(`core ${hook.core}, ${hook.pc == dbg.register("pc")}`);
        hook.output(33);
        hook.exit(hook.rs1);
        try { hook.barrier(); print(true); } catch { print(false); }
    }
});
print(dbg.resume().message);
print(dbg.stdout());
