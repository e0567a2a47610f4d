-- Lays out the pictures of a profile for its template. Places are percentages, unless they say otherwise.
local draw = {}

-- A page with more cores than this shows the first, and the one that holds the others up.
local MAX_CORES = 128
-- A flame narrower than this, or deeper, is left out.
local MIN_FLAME, MAX_DEPTH = 0.1, 64
-- The lines around a costly one that a long source shows.
local CONTEXT, SHORT_SOURCE = 3, 150

---@alias Profile table What `kscript profile --json` wrote.

---@class Shade
---@field opacity number
---@field path string SVG, with one unit for each column.

---@param shades string A hexadecimal digit for each column.
---@return Shade[]
local function paths(shades)
  local runs, result = {}, {}
  local function level(column) return (tonumber(shades:sub(column, column), 16) + 2) // 3 end
  local start = 1
  for column = 1, #shades do
    if column == #shades or level(column + 1) ~= level(start) then
      runs[level(start)] = runs[level(start)] or {}
      table.insert(runs[level(start)], ("M%d .5h%d"):format(start - 1, column + 1 - start))
      start = column + 1
    end
  end
  for shade = 1, 5 do
    if runs[shade] then table.insert(result, { opacity = shade / 5, path = table.concat(runs[shade]) }) end
  end
  return result
end

---Round numbers from 0 up to `last`.
---@param last integer
---@return { value: integer, at: number }[]
local function ticks(last)
  local step, result = 1, {}
  while last > 50 * step do step = step * 10 end
  step = step * (last > 20 * step and 10 or last > 10 * step and 5 or last > 5 * step and 2 or 1)
  for value = 0, last * 19 // 20, step do
    table.insert(result, { value = value, at = 100 * value / math.max(last, 1) })
  end
  return result
end

---Each core with its rows: the scalar pipe and the waits share one.
---@param profile Profile
---@return { cores: table[], ticks: table[], left_out: integer }
function draw.timeline(profile)
  local cores = {}
  for index, own in ipairs(profile.timeline) do
    if index <= MAX_CORES or own.core == profile.bottleneck.core then
      local rows = {}
      for _, track in ipairs(own.tracks) do
        local layer = { name = track.name, shades = not track.ranges and paths(track.shades) or {} }
        if track.name:match("_waits$") and rows[1] then
          table.insert(rows[1].layers, layer)
        else
          table.insert(rows, { name = track.name, layers = { layer }, ranges = track.ranges or {} })
        end
      end
      table.insert(cores, { counts = profile.cores[index], rows = rows })
    end
  end
  return { cores = cores, ticks = ticks(profile.cycles), left_out = #profile.timeline - #cores }
end

---The flame graph's boxes, with the outermost function at depth 0.
---@param profile Profile
---@return { boxes: table[], depth: integer }
function draw.flames(profile)
  local root = { cycles = 0, named = {} }
  for _, stack in ipairs(profile.stacks) do
    local node = root
    root.cycles = root.cycles + stack.cycles
    for _, name in ipairs(stack.funcs) do
      if not node.named[name] then
        node.named[name] = { name = name, cycles = 0, named = {} }
        table.insert(node, node.named[name])
      end
      node = node.named[name]
      node.cycles = node.cycles + stack.cycles
    end
  end
  local result = { boxes = {}, depth = 0 }
  local function place(parent, left, depth)
    for _, node in ipairs(parent) do
      local width, hue = 100 * node.cycles / math.max(root.cycles, 1), 0
      for _, byte in ipairs({ node.name:byte(1, 40) }) do hue = (hue * 31 + byte) % 47 end
      if width >= MIN_FLAME and depth < MAX_DEPTH then
        local box = { name = node.name, cycles = node.cycles, left = left, width = width, depth = depth, hue = hue }
        table.insert(result.boxes, box)
        result.depth = math.max(result.depth, depth + 1)
        place(node, left, depth + 1)
      end
      left = left + width
    end
  end
  place(root, 0, 0)
  return result
end

---A logarithmic axis over whole decades, with room around the values.
---@param values number[]
---@param from number
---@param to number
---@return fun(value: number): number, { label: string, at: number }[]
local function axis(values, from, to)
  local low = math.floor(math.log(math.min(table.unpack(values)) / 2, 10))
  local high = math.ceil(math.log(math.max(table.unpack(values)) * 2, 10))
  local function at(value) return from + (to - from) * (math.log(value, 10) - low) / (high - low) end
  local marks = {}
  for power = low, high do table.insert(marks, { label = ("%g"):format(10 ^ power), at = at(10 ^ power) }) end
  return at, marks
end

---The costliest launched functions, each with the sums of its launches.
---@param profile Profile
---@return table[]
local function kernels(profile)
  local all, named = {}, {}
  for _, launch in ipairs(profile.launches) do
    local operations = launch.flops + launch.integer_ops
    if operations > 0 and launch.global_bytes > 0 then
      local sum = named[launch.func] or { name = launch.func, operations = 0, bytes = 0, cycles = 0, order = #all }
      if not named[launch.func] then table.insert(all, sum) end
      sum.operations, sum.bytes = sum.operations + operations, sum.bytes + launch.global_bytes
      named[launch.func], sum.cycles = sum, sum.cycles + launch.core_cycles
    end
  end
  table.sort(all, function(a, b) return a.cycles > b.cycles or a.cycles == b.cycles and a.order < b.order end)
  return { table.unpack(all, 1, math.min(#all, 8)) }
end

---For one core, in a picture of 640 by 320. It is missing if no launch did arithmetic on global memory.
---@param profile Profile
---@return table?
function draw.roofline(profile)
  local points, peak, bandwidth = kernels(profile), 2 * profile.timing.vector_lanes, 2 * profile.dma_share
  if #points == 0 then return nil end
  local across, up = { peak / bandwidth }, { peak }
  for _, point in ipairs(points) do
    point.intensity, point.rate = point.operations / point.bytes, point.operations / point.cycles
    table.insert(across, point.intensity)
    table.insert(up, point.rate)
  end
  local x, columns = axis(across, 60, 620)
  local y, rows = axis(up, 275, 10)
  for _, point in ipairs(points) do
    point.x, point.y, point.roof = x(point.intensity), y(point.rate), math.min(peak, point.intensity * bandwidth)
  end
  local start = math.max(tonumber(columns[1].label), tonumber(rows[1].label) / bandwidth)
  local roof = ("M%.1f %.1fL%.1f %.1fH620"):format(x(start), y(start * bandwidth), x(peak / bandwidth), y(peak))
  return { points = points, columns = columns, rows = rows, roof = roof, peak = peak, bandwidth = bandwidth }
end

---Each file's lines, the costliest file first. `heat` is a line's cycles as a share of the costliest line's.
---@param profile Profile
---@return { name: string, found: boolean, lines: table[] }[]
function draw.sources(profile)
  local files, named = {}, {}
  for _, line in ipairs(profile.lines) do
    if not named[line.file] then
      named[line.file] = { name = line.file, found = profile.sources[line.file] ~= nil, costs = {} }
      table.insert(files, named[line.file])
    end
    line.heat = line.cycles / math.max(profile.lines[1].cycles, 1)
    named[line.file].costs[line.line] = line
  end
  for _, file in ipairs(files) do
    local text, shown, numbers = profile.sources[file.name] or {}, {}, {}
    for number = 1, #text <= SHORT_SOURCE and #text or 0 do shown[number] = true end
    for number in pairs(file.costs) do
      shown[number] = true
      for near = math.max(number - CONTEXT, 1), math.min(number + CONTEXT, #text) do shown[near] = true end
    end
    for number in pairs(shown) do table.insert(numbers, number) end
    table.sort(numbers)
    file.lines = {}
    for index, number in ipairs(numbers) do
      local follows_gap = index > 1 and numbers[index - 1] < number - 1
      file.lines[index] = { number = number, text = text[number] or "", cost = file.costs[number], gap = follows_gap }
    end
    file.costs = nil
  end
  return files
end

return draw
