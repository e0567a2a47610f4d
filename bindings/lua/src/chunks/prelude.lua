-- Builds `ks` and fills the classes' metatables from the API's declaration.
-- Rust gives a status and a result, and the error is raised here, so that scripts catch plain strings.

---@class Member
---@field name string
---@field is_field boolean
---@field call fun(...): boolean, any, integer?

---@class Owner
---@field name string?
---@field members Member[]
---@field metatable table? The empty table that a class's objects have as their metatable.
---@field unknown fun(key: string): string

---@type Owner, Owner[], fun(object: table): string, fun(): boolean, fun(message: string?, level: integer): string
local functions, classes, describe, is_exiting, traceback = ...

local error, rawset, tostring, xpcall = error, rawset, tostring, xpcall

---Wraps one of Rust's functions, so that it gives its result or raises its error.
---@param call fun(...): boolean, any, integer?
---@return function
local function raising(call)
  return function(...)
    local ok, result, level = call(...)
    if ok then return result end
    error(result, level)
  end
end

---Sorts the members of `ks` or a class into methods and fields, by name.
---@param owner Owner
---@return table<string, function> methods, table<string, function> fields
local function split(owner)
  local methods, fields = {}, {}
  for _, member in ipairs(owner.members) do
    if member.is_field then fields[member.name] = member.call else methods[member.name] = raising(member.call) end
  end
  return methods, fields
end

local ks = setmetatable(split(functions), {
  __index = function(_, key) error(functions.unknown(tostring(key)), 2) end,
})

for _, class in ipairs(classes) do
  local methods, fields = split(class)
  local events = {
    __name = class.name,
    __metatable = class.name,
    __tostring = describe,
    __len = function(object) return object.count end,
    __index = function(object, key)
      local method = methods[key]
      -- A breakpoint's hits share one frame, so each method is looked up only once.
      if method and class.name == "frame" then rawset(object, key, method) end
      if method then return method end
      local field = fields[key] or error(class.unknown(tostring(key)), 2)
      local ok, result = field(object)
      if ok then return result end
      error(result, 2)
    end,
    __newindex = function(_, key) error(("`%s` of a %s cannot be set"):format(tostring(key), class.name), 2) end,
    __pairs = function(object)
      local values = {}
      for name in pairs(fields) do values[name] = object[name] end
      return next, values
    end,
  }
  for name, event in pairs(events) do class.metatable[name] = event end
end

---Passes on a protected call's results, unless what it caught was `ks.exit` or Ctrl-C.
local function unless_exiting(...)
  if is_exiting() then error("the script has exited", 0) end
  return ...
end

---Wraps `pcall` or one of its like, so that it cannot catch `ks.exit` or Ctrl-C.
---@param protected function
---@return function
local function exitable(protected)
  return function(...) return unless_exiting(protected(...)) end
end

local globals = _G
globals.ks, globals.pcall = ks, exitable(pcall)
-- The script's handler is skipped after an interrupt, since nothing could interrupt the handler itself.
globals.xpcall = exitable(function(work, on_error, ...)
  if type(on_error) ~= "function" then return xpcall(work, on_error, ...) end
  return xpcall(work, function(raised)
    if is_exiting() then return raised end
    return on_error(raised)
  end, ...)
end)
globals.coroutine.resume = exitable(coroutine.resume)
globals.debug = {
  traceback = function(message, level)
    if message ~= nil and type(message) ~= "string" then return message end
    return traceback(message, (level or 1) + 1)
  end,
}
-- A script that draws random inputs draws the same ones in every run.
math.randomseed(0)
