-- The commands that move the program.

local common = require("kscript.console.common")
local printing = require("kscript.console.print")
local view = require("kscript.console.view")
local say = common.say

---@param stop table
local function report(stop)
  view.stop(stop)
  if stop.result ~= nil then say("Returned %s", printing.result(stop.result)) end
end

---@return table dbg
local function unfinished()
  local dbg = common.debugger()
  if not dbg:launched() then return dbg end
  for _, core in ipairs(dbg:cores()) do
    if core.state == "ready" or core.state == "waiting" then return dbg end
  end
  common.fail("the run is over: start it again with `r`")
end

---A step that stays in its function shows only its line.
---@param method string
---@return fun(text: string)
local function step(method)
  return function(text)
    local dbg, stop = unfinished(), nil
    local before = dbg:frame()
    local func = before and before.func
    for _ = 1, math.max(common.count(text, 1), 1) do
      stop = dbg[method](dbg)
      if stop.reason ~= "step" or not stop.pc then break end
    end
    local frame = dbg:frame()
    if stop.reason ~= "step" or not frame then return report(stop) end
    if frame.func ~= func or method == "finish" then view.frame(frame) end
    if method == "step_instruction" then return view.assembly(dbg:disassemble(stop.pc, 1)) end
    view.place(frame, 0)
    if stop.result ~= nil then say("Returned %s", printing.result(stop.result)) end
  end
end

ks.command({ "r", "run" }, {
  help = "Run the launch, or the program, from its start.",
  run = function(text)
    if text ~= "" then common.fail("`r` takes no arguments: give them as in `kscript debug FILE -- ARG`") end
    local dbg = common.debugger()
    dbg:restart()
    local launch = dbg:launched()
    say("Launching %s on %d core%s", launch.name, launch.count, launch.count == 1 and "" or "s")
    report(dbg:resume())
  end,
})

ks.command({ "c", "continue" }, {
  usage = "[COUNT]",
  help = "Run to the next stop. With a count, pass the breakpoints' stops before that one.",
  repeats = true,
  run = function(text)
    local dbg, stop = unfinished(), nil
    for _ = 1, math.max(common.count(text, 1), 1) do
      stop = dbg:resume()
      if not stop.breakpoint then break end
    end
    report(stop)
  end,
})

for _, kind in ipairs({
  { { "n", "next" }, "next", "Run to the next line, over calls." },
  { { "s", "step" }, "step", "Run to the next line, into calls." },
  { { "si", "stepi" }, "step_instruction", "Run one instruction." },
}) do
  ks.command(kind[1], { usage = "[COUNT]", help = kind[3], repeats = true, run = step(kind[2]) })
end

ks.command({ "finish", "fin" }, { help = "Run until the frame has returned.", repeats = true, run = step("finish") })
