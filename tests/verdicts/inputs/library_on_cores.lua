-- Launches each function of library_on_cores.c on four cores, in each build that is given.
for _, file in ipairs(ks.args()) do
  for seed = 0, 1 do
    local dbg = ks.load(file, { cores = 4, seed = seed, budget = 50000000 })
    for _, func in ipairs({ "work", "lock_recursively", "lock_for_writing" }) do
      dbg:launch(func, {})
      local stop = dbg:resume()
      assert(stop.reason == "done" and dbg:evaluate("wrong") == 0, ("%s: %s"):format(file, stop.message))
    end
    local rest, lines = dbg:stdout():gsub("line %d\n", "")
    assert(lines == 400 and rest == ("x"):rep(4000) and dbg:evaluate("total") == 800, file)
  end
end
