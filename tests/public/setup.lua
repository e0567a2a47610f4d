dbg:launch("mix", { dbg:buffer("data", ks.tensor("f32", 96, 1)), 1 })
