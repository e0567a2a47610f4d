-- Describes what the wrong elements of a tensor have in common. Each statement is true of all of them.
-- Throughout, `indices` is the sorted list of the wrong elements' flat indices, and `count` is the tensor's size.

local common = require("kscript.console.common")
local report = require("kscript.hunts.report")

---@class Pattern
---@field kind "unwritten"|"core"|"tail"|"head"|"block"|"edge"|"nth"|"columns"|"value"
---@field text string

---A pattern that repeats within this many elements is taken to be a lane or a channel, and not a tile.
local SHORTEST_TILE = 8

---@param set table<integer, true>
---@return integer[]
local function sorted(set)
  local list = {}
  for member in pairs(set) do list[#list + 1] = member end
  table.sort(list)
  return list
end

---Returns the distinct positions of the indices within a period, sorted.
---@param indices integer[]
---@param period integer
---@return integer[]
local function remainders(indices, period)
  local set = {}
  for _, index in ipairs(indices) do set[index % period] = true end
  return sorted(set)
end

---Finds how often the wrong elements repeat, which is the most common distance between the starts of their runs. The
---distance counts only if it occurs twice, or is half the tensor.
---@param indices integer[]
---@param count integer
---@return integer?
local function period_of(indices, count)
  local votes, best, start = {}, nil, indices[1]
  for at = 2, #indices do
    if indices[at] ~= indices[at - 1] + 1 then
      local distance = indices[at] - start
      votes[distance] = (votes[distance] or 0) + 1
      start = indices[at]
      if not best or votes[distance] > votes[best] then best = distance end
    end
  end
  if best and (votes[best] >= 2 or 2 * best == count) then return best end
end

---Recognises wrong elements that fill most of a rectangle, which is narrower and shorter than the tensor.
---@param indices integer[]
---@param shape integer[]
---@param count integer
---@return string? kind, string? text
local function rectangle(indices, shape, count)
  local width = shape[#shape]
  local first_row, last_row = indices[1] // width, indices[#indices] // width
  local rows = last_row - first_row + 1
  local columns = remainders(indices, width)
  local breadth = columns[#columns] - columns[1] + 1
  local is_proper_part = rows > 1 and rows < count // width and breadth < width
  local is_mostly_wrong = 2 * #indices > rows * breadth
  if is_proper_part and is_mostly_wrong then
    return "block", ("They lie in one block: rows %d-%d, columns %s."):format(first_row, last_row,
      common.ranges(columns))
  end
end

---Recognises wrong elements that lie at the same positions of each row or tile.
---@param indices integer[]
---@param shape integer[]
---@param count integer
---@return string? kind, string? text
local function periodic(indices, shape, count)
  local period = period_of(indices, count)
  if not period then return end
  local first, last = indices[1], indices[#indices]
  local places = remainders(indices, period)
  local repeats = (last - first) // period + 1
  -- The positions may cover at most half of a period, and at least half of the elements there must be wrong.
  if 2 * #places > period or 2 * #indices < #places * repeats then return end

  local width = shape[#shape]
  local unit = #shape > 1 and period == width and "row" or ("%d elements"):format(period)
  if first >= period or last < count - period then unit = ("%s, from element %d to %d"):format(unit, first, last) end
  local low, high = places[1], places[#places]
  local touches_start, touches_end = low == 0, high == period - 1
  local touches_edge = touches_start or touches_end
  local is_lane = period <= SHORTEST_TILE and period ~= width
  if #places == 1 and (is_lane or not touches_edge) then
    return "nth", ("Their indices are a multiple of %d apart, from element %d on."):format(period, first)
  end
  local is_contiguous = high - low + 1 == #places
  if is_contiguous and touches_edge then
    local side = touches_start and "first" or "last"
    local amount = #places == 1 and "" or " " .. #places
    return "edge", ("They lie at an edge: in the %s%s of each %s."):format(side, amount, unit)
  end
  local kind = touches_start and touches_end and "edge" or "nth"
  return kind, ("They lie at positions %s of each %s."):format(common.ranges(places), unit)
end

---Recognises wrong elements that fill most of one range: the tensor's head, its tail, or a block between them.
---@param indices integer[]
---@param count integer
---@return string? kind, string? text
local function one_range(indices, _, count)
  local first, last = indices[1], indices[#indices]
  if 2 * #indices <= last - first then return end
  if last == count - 1 and first > 0 then return "tail", ("They lie in the last %d elements."):format(count - first) end
  if first == 0 and last < count - 1 then return "head", ("They lie in the first %d elements."):format(last + 1) end
  if first > 0 then return "block", ("They lie in one block, from element %d to %d."):format(first, last) end
end

---Recognises wrong elements that lie in at most half of the columns, with two or more to a column on average.
---@param indices integer[]
---@param shape integer[]
---@return string? kind, string? text
local function few_columns(indices, shape)
  local width = shape[#shape]
  local columns = remainders(indices, width)
  if #shape > 1 and 2 * #columns <= math.min(width, #indices) then
    return "columns", ("They lie in columns %s."):format(common.ranges(columns))
  end
end

---Describes where the wrong elements lie, with the first of the patterns above that fits.
---@param indices integer[]
---@param shape integer[]
---@param count integer
---@return string? kind, string? text
local function layout(indices, shape, count)
  for _, recognise in ipairs({ rectangle, periodic, one_range, few_columns }) do
    local kind, text = recognise(indices, shape, count)
    if kind then return kind, text end
  end
end

---Says whether some wrong elements were never written, or whether they all come from only some of the cores. `writers`
---holds the core that last wrote each element, or -1.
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
  local text = ("Of the %d cores that wrote to the output, only %s wrote wrong elements."):format(total, who)
  return "core", text
end

---Says whether all the wrong elements have the same value.
---@param indices integer[]
---@param actual table
---@return string?, string?
local function values(indices, actual)
  local first = actual:get(indices[1])
  for _, index in ipairs(indices) do
    local value = actual:get(index)
    local both_nan = value ~= value and first ~= first
    if value ~= first and not both_nan then return end
  end
  return "value", ("They are all %s."):format(report.number(first))
end

---Returns every pattern that the wrong elements share.
---@param indices integer[] There must be at least two.
---@param actual table
---@param writers table
---@return Pattern[]
return function(indices, actual, writers)
  local patterns = {}
  local function add(kind, text)
    if kind then table.insert(patterns, { kind = kind, text = text }) end
  end
  if #indices < actual.count then add(layout(indices, actual.shape, actual.count)) end
  add(authors(indices, writers))
  add(values(indices, actual))
  return patterns
end
