-- The commands that go back in time, `why` and `explain`.

local common = require("kscript.console.common")
local report = require("kscript.hunts.report")
local running = require("kscript.console.running")
local view = require("kscript.console.view")

---Returns the debugger, or fails if the program has no past to go back to.
---@return table dbg
local function started()
  local dbg = common.debugger()
  if not dbg:launched() then common.fail("the program has not started: run it with `r`") end
  return dbg
end

ks.command({ "rc", "reverse_continue" }, {
  usage = "[COUNT]",
  help = "Run backwards to the last stop, or to the start of the launch.",
  repeats = true,
  run = running.go_on(started, "reverse_resume"),
})

---Adds a command that steps backwards by calling one of the debugger's methods.
---@param names string[]
---@param help string
---@param method string
---@param shows "line"|"frame"|"instruction"
local function add_reverse_step(names, help, method, shows)
  local function move(dbg) return dbg[method](dbg) end
  ks.command(names, { usage = "[COUNT]", help = help, repeats = true, run = running.step(move, shows, started) })
end

add_reverse_step({ "rn", "reverse_next" }, "Go back a line, over calls.", "reverse_next", "line")
add_reverse_step({ "rs", "reverse_step" }, "Go back a line, into calls.", "reverse_step", "line")
add_reverse_step({ "rsi", "reverse_stepi" }, "Go back one instruction.", "reverse_step_instruction", "instruction")
add_reverse_step({ "rfin", "reverse_finish" }, "Go back to where this frame was called.", "reverse_finish", "frame")

ks.command("seek", {
  usage = "[TIME]",
  help = "Go to a time, or to the latest with `seek end`. With no argument, show the present time.",
  run = function(text)
    local dbg = started()
    if text == "" then return common.say("Time %d of %d", dbg:time(), dbg:frontier()) end
    view.stop(dbg:seek(text == "end" and dbg:frontier() or common.count(text)))
  end,
})

---Returns the newest step of an origin that involves a variable, or else the origin's last step.
---@param steps table[]
---@return table step
local function first_named(steps)
  for _, step in ipairs(steps) do
    if step.variable then return step end
  end
  return steps[#steps]
end

---Prints an origin, and numbers the operands of its last step so that `why #N` can follow them.
---@param steps table[]
local function explain(steps)
  local out = report.new()
  out:steps(steps, "  ")
  local operands = steps[#steps]:operands()
  common.notes().operands = operands
  for index, chain in ipairs(operands) do
    local named = first_named(chain)
    local what = named.kind == "compute" and "computed" or ("from `%s`"):format(named.name)
    local where = named.line and (" at %s:%d"):format(named.file, named.line) or ""
    out:say("Operand #%d is %s, %s%s", index, report.number(named.value), what, where)
  end
  common.say("%s", out:close({}).text)
end

ks.command("why", {
  usage = "EXPRESSION",
  help = "Show how a number got where it is. `why #2` then follows the second operand of the step that computed it.",
  complete = common.complete_expression,
  run = function(text)
    local operand = common.required(text, "why EXPRESSION"):match("^#(%d+)$")
    local steps
    if operand then
      steps = (common.notes().operands or {})[tonumber(operand)]
      if not steps then common.fail("the last `why` listed no operand #%s", operand) end
    else
      steps = common.debugger():origin(text)
    end
    common.say("%s = %s", text, report.number(steps[1].value))
    explain(steps)
  end,
})

---Splits text at its last comma outside any brackets.
---@param text string
---@return string expression, string? expected
local function split_expected(text)
  local flat = text:gsub("%b()", function(part) return ("_"):rep(#part) end)
    :gsub("%b[]", function(part) return ("_"):rep(#part) end)
  local comma = flat:match(".*(),")
  if not comma then return text end
  return text:sub(1, comma - 1), text:sub(comma + 1)
end

ks.command("explain", {
  usage = "EXPRESSION [, EXPECTED]",
  help = "Name the lines that may have caused a wrong number. Give the right number too, if you know it.",
  complete = common.complete_expression,
  run = function(text)
    local dbg = started()
    local expression, expected = split_expected(common.required(text, "explain EXPRESSION [, EXPECTED]"))
    local out = report.new()
    out:causes(dbg:explain(expression, expected and (tonumber(expected) or dbg:evaluate(expected))))
    common.say("%s", out:close({}).text)
  end,
})

ks.command("profile", {
  help = "Say where the time has gone, up to now.",
  run = function() print(started():profile().text) end,
})
