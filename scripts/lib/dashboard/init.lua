-- Holds the dashboard's modules and settings, and decides when to draw them.

local common = require("kscript.console.common")
local draw = require("kscript.dashboard.draw")

---@class DashboardModule
---@field name string
---@field lines fun(dbg: table, view: DashboardView): DashboardLine[]?
---@field help string?
---@field style table<string, integer|string|boolean> Its settings. `height` limits its lines, unless that is 0.
---@field marks boolean? Whether a line that is new since the last stop is marked. The default is true.
---@field hidden boolean?
---@field output string? The file or terminal that it is drawn to, if not the dashboard's.
---@field watches string[]? What it watches. Only a module with this field takes `watch`, `unwatch` and `clear`.

local dashboard = {
  ---@type DashboardModule[]
  modules = {},
  ---A `width` of 0 means the terminal's width.
  style = { width = 0, colour = true },
  ---Whether the dashboard is on. This is nil until the user has turned it on or off.
  ---@type boolean?
  enabled = nil,
  ---@type string?
  output = nil,
  ---Whether the dashboard must be drawn again even though the program has not moved.
  is_stale = false,
}

---The state at the last drawing. For each module, `seen` holds what it showed at this stop (`now`) and at the previous
---one (`before`), so that changes can be marked.
local last = { seen = {} }

---Returns the module with this name, and its position in the layout.
---@param name string
---@return DashboardModule?, integer?
function dashboard.find(name)
  for index, module in ipairs(dashboard.modules) do
    if module.name == name then return module, index end
  end
end

---Adds a module, or replaces the module that has this name.
---@param name string
---@param how table|function A function, or a table with it as `lines` and with `help`, `style`, `marks` or `hidden`.
function dashboard.module(name, how)
  if type(how) == "function" then how = { lines = how } end
  if type(name) ~= "string" or not name:find("^%a[%w_]*$") or type(how) ~= "table" or type(how.lines) ~= "function" then
    error("a module needs a name of one word, and a function that gives its lines", 2)
  end
  local module = setmetatable({ name = name, style = { height = 0 } }, { __index = how })
  for key, value in pairs(how.style or {}) do module.style[key] = value end
  local _, position = dashboard.find(name)
  dashboard.modules[position or #dashboard.modules + 1] = module
end

---Returns whether a module will be drawn in the console itself, so that a command need not print the same thing.
---@param name string
---@return boolean
function dashboard.shows(name)
  local module = dashboard.find(name)
  return dashboard.enabled == true and not (module.hidden or module.output or dashboard.output)
end

---Draws every module that is not hidden, with one screen for each output.
function dashboard.show()
  local dbg = common.debugger()
  local screens, order = {}, {}
  for _, module in ipairs(dashboard.modules) do
    local output = module.output or dashboard.output or ""
    if not module.hidden then
      if not screens[output] then
        screens[output] = draw.screen(output, dashboard.style)
        table.insert(order, output)
      end
      last.seen[module.name] = last.seen[module.name] or {}
      screens[output]:module(module, dbg, last.seen[module.name])
    end
  end
  for _, output in ipairs(order) do screens[output]:close(dbg:last_stop()) end
end

---Draws the dashboard if it is on, and if the program, the focused core or the selected frame has changed.
---@param stops integer How many times the debugger has stopped.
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
    last.place = place
    dashboard.is_stale = false
    dashboard.show()
  end
end

return dashboard
