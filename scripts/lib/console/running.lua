-- The commands that move the program.

local breakpoints = require("kscript.console.breakpoints")
local common = require("kscript.console.common")
local view = require("kscript.console.view")
local say = common.say

local running = {}

---@return table dbg
local function unfinished()
  local dbg = common.debugger()
  if not dbg:launched() then return dbg end
  for _, core in ipairs(dbg:cores()) do
    if core.state == "ready" or core.state == "waiting" then return dbg end
  end
  common.fail("the run is over: start it again with `r`, or go back with `rc` or `rs`")
end

---One instruction or, if that is a call, the whole call.
---@param dbg table
---@return table stop
local function next_instruction(dbg)
  local instruction = dbg:disassemble(dbg:backtrace()[1].pc, 1)[1]
  local stop, depth = dbg:step_instruction(), nil
  if not instruction.text:find("^jalr?%s") then return stop end
  while stop.reason == "step" and stop.pc and stop.pc ~= instruction.address + instruction.size do
    if #dbg:backtrace() == depth then break end
    depth = #dbg:backtrace()
    dbg:frame(0)
    stop = dbg:finish()
  end
  return stop
end

---A step that stays in its function shows only its line, or its instruction.
---@param move fun(dbg: table): table
---@param shows "line"|"frame"|"instruction"
---@param ready (fun(): table)? Gives the debugger if it can move that way.
---@return fun(text: string)
local function step(move, shows, ready)
  return function(text)
    local dbg, stop = (ready or unfinished)(), nil
    if not dbg:launched() then common.fail("the program has not started: `start` runs it to `main`") end
    local func = dbg:frame() and dbg:frame().func
    for _ = 1, math.max(common.count(text, 1), 1) do
      stop = move(dbg)
      if stop.reason ~= "step" or not stop.pc then break end
    end
    local frame = dbg:frame()
    if stop.reason ~= "step" or not frame then return view.stop(stop) end
    if frame.func ~= func or shows == "frame" then view.frame(frame) end
    if shows == "instruction" then view.assembly(dbg:disassemble(stop.pc, 1)) else view.place(frame, 0) end
    view.values()
  end
end

running.step = step

---With a count, the command passes the breakpoints' stops before that one.
---@param ready fun(): table
---@param method string
---@return fun(text: string)
function running.go_on(ready, method)
  return function(text)
    local dbg, stop = ready(), nil
    for _ = 1, math.max(common.count(text, 1), 1) do
      stop = dbg[method](dbg)
      if not stop.breakpoint then break end
    end
    view.stop(stop)
  end
end

---@param place string|integer
---@param core integer?
local function run_to(place, core)
  local dbg = common.debugger()
  local point = dbg:breakpoint(place, { core = core })
  local ok, stop = pcall(dbg.resume, dbg)
  point:delete()
  if not ok then error(stop, 0) end
  if stop.breakpoint == point.id then stop.detail = "arrived" end
  view.stop(stop)
end

---@param text string
---@return table launch
local function restart(text)
  if text ~= "" then common.fail("a run takes no arguments here: give them as in `kscript debug FILE -- ARG`") end
  local dbg = common.debugger()
  dbg:restart()
  local launch = dbg:launched()
  say("Launching %s on %d core%s", launch.func or "the program", launch.count, launch.count == 1 and "" or "s")
  return launch
end

ks.command({ "r", "run" }, {
  help = "Run the launch, or the program, from its start.",
  run = function(text)
    restart(text)
    view.stop(common.debugger():resume())
  end,
})

ks.command("start", {
  help = "The same, as far as the launched function's first statement, or that of `main`.",
  run = function(text) run_to(restart(text).func or "main") end,
})

ks.command({ "advance", "until" }, {
  usage = "PLACE",
  help = "Run until the focused core is at a place, or something else stops.",
  run = function(text) run_to(breakpoints.place(common.required(text, "advance PLACE")), unfinished():focus()) end,
  complete = common.complete_place,
})

ks.command({ "c", "continue" }, {
  usage = "[COUNT]",
  help = "Run to the next stop. With a count, pass the breakpoints' stops before that one.",
  repeats = true,
  run = running.go_on(unfinished, "resume"),
})

for _, kind in ipairs({
  { { "n", "next" }, "Run to the next line, over calls.", step(function(dbg) return dbg:next() end, "line") },
  { { "s", "step" }, "Run to the next line, into calls.", step(function(dbg) return dbg:step() end, "line") },
  { { "si", "stepi" }, "Run one instruction.", step(function(dbg) return dbg:step_instruction() end, "instruction") },
  { { "ni", "nexti" }, "Run one instruction, or one whole call.", step(next_instruction, "instruction") },
}) do
  ks.command(kind[1], { usage = "[COUNT]", help = kind[2], repeats = true, run = kind[3] })
end

ks.command({ "finish", "fin" }, {
  help = "Run until the frame has returned.",
  repeats = true,
  run = step(function(dbg) return dbg:finish() end, "frame"),
})

return running
