-- Says what the wrong elements of a tensor have in common. Each statement holds for every one of them.

local common = require("kscript.console.common")
local report = require("kscript.hunts.report")

---@class Pattern
---@field kind "unwritten"|"core"|"tail"|"head"|"block"|"edge"|"nth"|"columns"|"value"
---@field text string

---A period no longer than this is a lane or a channel rather than a tile.
local SHORTEST_TILE = 8

---@param set table<integer, true>
---@return integer[]
local function sorted(set)
  local list = {}
  for member in pairs(set) do list[#list + 1] = member end
  table.sort(list)
  return list
end

---@param indices integer[]
---@param period integer
---@return integer[]
local function remainders(indices, period)
  local set = {}
  for _, index in ipairs(indices) do set[index % period] = true end
  return sorted(set)
end

---The commonest distance between the starts of runs, if at least three runs lie that far apart or two fill the tensor.
---@param indices integer[]
---@param count integer
---@return integer?
local function period_of(indices, count)
  local votes, best, start = {}, nil, indices[1]
  for at = 2, #indices do
    if indices[at] ~= indices[at - 1] + 1 then
      local distance = indices[at] - start
      votes[distance], start = (votes[distance] or 0) + 1, indices[at]
      if not best or votes[distance] > votes[best] then best = distance end
    end
  end
  if best and (votes[best] >= 2 or 2 * best == count) then return best end
end

---@param indices integer[]
---@param shape integer[]
---@param count integer
---@return string?, string?
local function layout(indices, shape, count)
  local first, last, width = indices[1], indices[#indices], shape[#shape]
  local rows, columns = last // width - first // width + 1, remainders(indices, width)
  local breadth = columns[#columns] - columns[1] + 1
  if rows > 1 and rows < count // width and breadth < width and 2 * #indices > rows * breadth then
    return "block", ("They lie in one block: rows %d-%d, columns %s."):format(first // width, last // width,
      common.ranges(columns))
  end
  local period = period_of(indices, count)
  local places = period and remainders(indices, period) or {}
  if period and 2 * #places <= period and 2 * #indices >= #places * ((last - first) // period + 1) then
    local unit = #shape > 1 and period == width and "row" or ("%d elements"):format(period)
    local low, high = places[1], places[#places]
    if first >= period or last < count - period then unit = ("%s, from element %d to %d"):format(unit, first, last) end
    local amount = #places == 1 and "" or " " .. #places
    if #places == 1 and (period <= SHORTEST_TILE and period ~= width or low > 0 and high < period - 1) then
      return "nth", ("They lie a multiple of %d apart, from element %d on."):format(period, first)
    elseif high - low + 1 == #places and (low == 0 or high == period - 1) then
      local side = low == 0 and "first" or "last"
      return "edge", ("They lie at an edge: in the %s%s of each %s."):format(side, amount, unit)
    end
    local kind = low == 0 and high == period - 1 and "edge" or "nth"
    return kind, ("They lie at %s of each %s."):format(common.ranges(places), unit)
  end
  if 2 * #indices > last - first then
    if last == count - 1 and first > 0 then return "tail", ("They lie in the last %d."):format(count - first) end
    if first == 0 and last < count - 1 then return "head", ("They lie in the first %d."):format(last + 1) end
    if first > 0 then return "block", ("They lie in one block, from element %d to %d."):format(first, last) end
  end
  if #shape > 1 and 2 * #columns <= math.min(width, #indices) then
    return "columns", ("They lie in columns %s."):format(common.ranges(columns))
  end
end

---@param indices integer[]
---@param writers table
---@return string?, string?
local function authors(indices, writers)
  local wrong, all, unwritten = {}, {}, 0
  for _, index in ipairs(indices) do
    local core = writers:get(index)
    if core < 0 then unwritten = unwritten + 1 else wrong[core] = true end
  end
  if unwritten == #indices then return "unwritten", "No core wrote any of them." end
  if unwritten > 0 then return "unwritten", ("No core wrote %d of them."):format(unwritten) end
  for index = 0, writers.count - 1 do all[writers:get(index)] = true end
  all[-1] = nil
  local cores, total = sorted(wrong), #sorted(all)
  if #cores == total then return end
  local who = (#cores == 1 and "core " or "cores ") .. common.ranges(cores)
  return "core", ("Of the %d cores that wrote to it, only %s wrote wrong ones."):format(total, who)
end

---@param indices integer[]
---@param actual table
---@return string?, string?
local function values(indices, actual)
  local first = actual:get(indices[1])
  for _, index in ipairs(indices) do
    local value = actual:get(index)
    if value ~= first and (value == value or first == first) then return end
  end
  return "value", ("They are all %s."):format(report.number(first))
end

---@param indices integer[] At least two, rising.
---@param actual table
---@param writers table
---@return Pattern[]
return function(indices, actual, writers)
  local patterns = {}
  local function add(kind, text) patterns[#patterns + 1] = kind and { kind = kind, text = text } end
  if #indices < actual.count then add(layout(indices, actual.shape, actual.count)) end
  add(authors(indices, writers))
  add(values(indices, actual))
  return patterns
end
