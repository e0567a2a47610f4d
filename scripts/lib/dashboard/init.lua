-- The dashboard: which modules it has, where each goes, and when they are drawn.

local common = require("kscript.console.common")
local draw = require("kscript.dashboard.draw")

---@class DashboardModule
---@field name string
---@field lines fun(dbg: table, view: DashboardView): DashboardLine[]?
---@field help string?
---@field style table<string, integer|string|boolean> Its settings. `height` is the most lines, or 0 for any number.
---@field marks boolean? Whether a line that is new since the last stop is marked. The default is true.
---@field hidden boolean?
---@field output string?
---@field watches string[]? For one that has `watch`.

local dashboard = {
  ---@type DashboardModule[]
  modules = {},
  ---A `width` of 0 is the terminal's.
  style = { width = 0, colour = true },
  ---It is nil until it has been asked for, or switched off.
  ---@type boolean?
  enabled = nil,
  ---@type string?
  output = nil,
  ---Whether it is to be drawn again, though the program has not moved.
  is_stale = false,
}

---What was last drawn, and for each module what it showed at this stop and at the one before.
local last = { seen = {} }

---@param name string
---@return DashboardModule?, integer?
function dashboard.find(name)
  for index, module in ipairs(dashboard.modules) do
    if module.name == name then return module, index end
  end
end

---Adds a module, in place of any with that name.
---@param name string
---@param how table|function A function, or a table with it as `lines` and with `help`, `style`, `marks` or `hidden`.
function dashboard.module(name, how)
  if type(how) == "function" then how = { lines = how } end
  if type(name) ~= "string" or not name:find("^%a[%w_]*$") or type(how) ~= "table" or type(how.lines) ~= "function" then
    error("a module needs a name of one word, and a function that gives its lines", 2)
  end
  local module = setmetatable({ name = name, style = { height = 0 } }, { __index = how })
  for key, value in pairs(how.style or {}) do module.style[key] = value end
  dashboard.modules[select(2, dashboard.find(name)) or #dashboard.modules + 1] = module
end

---Whether a module is about to be drawn in the console itself.
---@param name string
---@return boolean
function dashboard.shows(name)
  local module = dashboard.find(name)
  return dashboard.enabled == true and not (module.hidden or module.output or dashboard.output)
end

---Draws every module that is shown.
function dashboard.show()
  local dbg, screens, order = common.debugger(), {}, {}
  for _, module in ipairs(dashboard.modules) do
    local output = module.output or dashboard.output or ""
    if not module.hidden then
      if not screens[output] then screens[output], order[#order + 1] = draw.screen(output, dashboard.style), output end
      last.seen[module.name] = last.seen[module.name] or {}
      screens[output]:module(module, dbg, last.seen[module.name])
    end
  end
  for _, output in ipairs(order) do screens[output]:close(dbg:last_stop()) end
end

---Draws it if it is on, and the program or the frame has moved.
---@param stops integer How many the debugger has had.
function dashboard.refresh(stops)
  local dbg = rawget(_G, "dbg")
  if getmetatable(dbg) ~= "debugger" then return end
  if dbg ~= last.dbg then last = { dbg = dbg, seen = {} } end
  if stops ~= last.stops then
    for name, seen in pairs(last.seen) do last.seen[name] = { before = seen.now or seen.before } end
  end
  last.stops = stops
  if not dashboard.enabled or not dbg:launched() then return end
  local ok, frame = pcall(dbg.frame, dbg)
  local place = ("%d %d %d"):format(stops, dbg:focus(), ok and frame and frame.index or 0)
  if ok and (place ~= last.place or dashboard.is_stale) then
    last.place, dashboard.is_stale = place, false
    dashboard.show()
  end
end

return dashboard
