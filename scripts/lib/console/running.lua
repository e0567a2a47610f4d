-- The commands that move the program.

local breakpoints = require("kscript.console.breakpoints")
local common = require("kscript.console.common")
local view = require("kscript.console.view")
local say = common.say

local running = {}

---Returns the debugger, or fails if the run has ended.
---@return table dbg
local function unfinished()
  local dbg = common.debugger()
  if not dbg:launched() then return dbg end
  for _, core in ipairs(dbg:cores()) do
    if core.state == "ready" or core.state == "waiting" then return dbg end
  end
  common.fail("the run is over: start it again with `r`, or go back with `rc` or `rs`")
end

---Runs one instruction or, if that instruction is a call, the whole call.
---@param dbg table
---@return table stop
local function next_instruction(dbg)
  local instruction = dbg:disassemble(dbg:backtrace()[1].pc, 1)[1]
  local stop = dbg:step_instruction()
  if not instruction.text:find("^jalr?%s") then return stop end
  -- `finish` leaves one frame, which may be an inlined one. Repeat it until the call returns, or it leaves no frame.
  local depth
  while stop.reason == "step" and stop.pc and stop.pc ~= instruction.address + instruction.size do
    if #dbg:backtrace() == depth then break end
    depth = #dbg:backtrace()
    dbg:frame(0)
    stop = dbg:finish()
  end
  return stop
end

---Makes a stepping command, which calls `move` as often as the user asks. If the step stays in its function, the
---command prints only what `shows` names.
---@param move fun(dbg: table): table
---@param shows "line"|"frame"|"instruction"
---@param ready (fun(): table)? Returns the debugger, or fails if it cannot move in that direction.
---@return fun(text: string)
local function step(move, shows, ready)
  return function(text)
    local dbg = (ready or unfinished)()
    if not dbg:launched() then common.fail("the program has not started: `start` runs it to `main`") end
    local func = dbg:frame() and dbg:frame().func
    local stop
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

---Makes the command `c` or `rc`. Given a count N, the command runs on to the Nth stop at a breakpoint.
---@param ready fun(): table
---@param method string
---@return fun(text: string)
function running.go_on(ready, method)
  return function(text)
    local dbg = ready()
    local stop
    for _ = 1, math.max(common.count(text, 1), 1) do
      stop = dbg[method](dbg)
      if not stop.breakpoint then break end
    end
    view.stop(stop)
  end
end

---Runs to a place with a temporary breakpoint, which is deleted however the run ends.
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

---Restarts the launch or the program, and says so.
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
  help = "Run from the start to the first statement of the kernel or `main`.",
  run = function(text)
    local launch = restart(text)
    run_to(launch.func or "main")
  end,
})

ks.command({ "advance", "until" }, {
  usage = "PLACE",
  help = "Run until the focused core is at a place, or something else stops.",
  run = function(text) run_to(breakpoints.place(common.required(text, "advance PLACE")), unfinished():focus()) end,
  complete = common.complete_place,
})

ks.command({ "c", "continue" }, {
  usage = "[COUNT]",
  help = "Run to the next stop. With a count N, run on to the Nth stop at a breakpoint.",
  repeats = true,
  run = running.go_on(unfinished, "resume"),
})

---Adds a command that steps forwards.
---@param names string[]
---@param help string
---@param shows "line"|"instruction"
---@param move fun(dbg: table): table
local function add_step(names, help, shows, move)
  ks.command(names, { usage = "[COUNT]", help = help, repeats = true, run = step(move, shows) })
end

add_step({ "n", "next" }, "Run to the next line, over calls.", "line", function(dbg) return dbg:next() end)
add_step({ "s", "step" }, "Run to the next line, into calls.", "line", function(dbg) return dbg:step() end)
add_step({ "si", "stepi" }, "Run one instruction.", "instruction", function(dbg) return dbg:step_instruction() end)
add_step({ "ni", "nexti" }, "Run one instruction, or one whole call.", "instruction", next_instruction)

ks.command({ "finish", "fin" }, {
  help = "Run until the frame has returned.",
  repeats = true,
  run = step(function(dbg) return dbg:finish() end, "frame"),
})

return running
