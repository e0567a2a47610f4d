dbg:launch("tiles", { 0 })
