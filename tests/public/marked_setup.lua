dbg:launch("marked", { dbg:output("x", "u8", 16) })
