-- The commands that set, list and remove breakpoints and watchpoints.

local common = require("kscript.console.common")
local view = require("kscript.console.view")
local say = common.say

local breakpoints = {}

---A new breakpoint lists at most this many of its places.
local MAX_SITES = 8

---Splits a command's argument into the place or expression, and the options from `if CONDITION` and `core LIST`. The
---two may come in either order.
---@param text string
---@return string what, table options
local function split(text)
  local options = {}
  text = " " .. text
  ---@param before string
  ---@return string
  local function without_cores(before)
    -- GDB's `thread N` means `core N`.
    local rest, cores = before:gsub("%sthread(%s+%d)", " core%1"):match("^(.*)%scores?%s+(%d[%d,%s-]*)$")
    if rest then options.core = common.numbers(cores) end
    return rest or before
  end
  text = without_cores(text)
  local what, condition = text:match("^(.-)%sif%f[^%w_]%s*(.*)$")
  options.condition = condition
  return without_cores(what or text):match("^%s*(.-)%s*$"), options
end

---Expands the short forms of a place. An empty place is the selected frame's pc, `+2` counts from that frame's line,
---and a bare line number is in the file that was last listed, or else in the current one.
---@param text string
---@return string|integer
function breakpoints.place(text)
  if text == "" then return common.frame().pc end
  if text:find("^[+-]%d+$") and common.frame().line then
    return common.frame().file .. ":" .. common.frame().line + tonumber(text)
  end
  if not text:find("^%d+$") then return text end
  local listed = common.notes().listed
  if listed then return listed.file .. ":" .. text end
  local ok, here = pcall(view.here)
  if ok and here.file then return here.file .. ":" .. text end
  return text
end

---Describes one place of a breakpoint, as in `in main at add.c:5:3, address 0x1196a`.
---@param site table
---@return string
local function described(site)
  local position = view.position(site)
  return ("%s%saddress 0x%x"):format(
    site.func and "in " .. site.func .. (position and " " or ", ") or "",
    position and "at " .. position .. ", " or "",
    site.address
  )
end

---Makes the command `b` or, with `once`, the command `tbreak`.
---@param once boolean
---@return fun(text: string)
local function set(once)
  return function(text)
    local what, options = split(text)
    options.once = once
    local point = common.debugger():breakpoint(breakpoints.place(what), options)
    local title = (once and "Temporary breakpoint " or "Breakpoint ") .. point.id
    if point.pending then return say("%s is pending until a library has it: so far, %s", title, point.why_pending) end
    local sites = point:sites()
    if #sites == 1 then return say("%s %s", title, described(sites[1])) end
    say("%s in %d places:", title, #sites)
    for index = 1, math.min(#sites, MAX_SITES) do say("  %s", described(sites[index])) end
    if #sites > MAX_SITES then say("  and %d more", #sites - MAX_SITES) end
  end
end

---Makes the command that sets a watchpoint for one kind of access.
---@param access string
---@return fun(text: string)
local function watch(access)
  return function(text)
    -- A watchpoint always watches an address, so GDB's flag `-location` is accepted and ignored.
    local what, options = split((text:gsub("^%-l%s+", ""):gsub("^%-location%s+", "")))
    options.access = access
    local point = common.debugger():watch(common.required(what, "watch EXPR"), options)
    say("Watchpoint %d on %s, address 0x%x", point.id, what, point.addresses[1])
  end
end

---Makes a command that calls `method` on each breakpoint that the user lists, or on all if the list is empty.
---@param method string
---@return fun(text: string)
local function each(method)
  return function(text)
    local chosen, by_id = common.debugger():breakpoints(), {}
    for _, point in ipairs(chosen) do by_id[point.id] = point end
    if text ~= "" then
      chosen = {}
      for index, id in ipairs(common.numbers(text)) do
        chosen[index] = by_id[id] or common.fail("there is no breakpoint %d", id)
      end
    end
    local ids = {}
    for index, point in ipairs(chosen) do
      point[method](point)
      ids[index] = point.id
    end
    if text == "" and #ids > 0 then
      local past_tense = method:gsub("^.", string.upper) .. "d"
      say("%s %s", past_tense, common.ranges(ids))
    end
  end
end

---Prints the table of breakpoints and watchpoints.
function breakpoints.list()
  local rows = { { "Id", "Kind", "Hits", "What" } }
  for _, point in ipairs(common.debugger():breakpoints()) do
    local kind = point.access and "watch " .. point.access or point.once and "tbreak" or "break"
    local what, cores = point.what, point.cores
    table.sort(cores)
    if point.condition then what = what .. " if " .. point.condition end
    if #cores > 0 then what = what .. " core " .. common.ranges(cores) end
    if point.pending then what = what .. " (pending)" end
    if #point.addresses > 1 then what = ("%s (%d places)"):format(what, #point.addresses) end
    rows[#rows + 1] = { tostring(point.id), kind .. (point.enabled and "" or ", off"), tostring(point.hits), what }
  end
  if #rows == 1 then say("There are no breakpoints.") else common.table(rows) end
end

ks.command({ "b", "break" }, {
  usage = "PLACE",
  help = "Set a breakpoint. The place is `file:line`, a line, a function or `*address`. After it may come "
    .. "`if CONDITION` and `core LIST`, as in `b add.c:55 if tile == 3 core 0-3,7`.",
  run = set(false),
  complete = common.complete_place,
})

ks.command({ "tbreak", "tb" }, {
  usage = "PLACE",
  help = "Set a breakpoint for one stop. It takes the same arguments as `b`.",
  run = set(true),
  complete = common.complete_place,
})

for _, command in ipairs({
  { name = "watch", access = "write", noun = "write" },
  { name = "rwatch", access = "read", noun = "read" },
  { name = "awatch", access = "any", noun = "access" },
}) do
  ks.command(command.name, {
    usage = "EXPR",
    help = ("Stop after each %s, by DMA too. It takes `if` and `core` as `b` does."):format(command.noun),
    run = watch(command.access),
    complete = common.complete_expression,
  })
end

ks.command({ "delete", "d" }, { usage = "[IDS]", help = "Delete these breakpoints, or all.", run = each("delete") })
ks.command("disable", { usage = "[IDS]", help = "Turn these breakpoints off, or all.", run = each("disable") })
ks.command("enable", { usage = "[IDS]", help = "Turn these breakpoints on, or all.", run = each("enable") })

return breakpoints
