-- Lays out the pictures of a profile for its template. Positions and widths are percentages, unless a comment says
-- otherwise.
local draw = {}

-- The timeline shows this many cores, and also the core that is the bottleneck.
local MAX_CORES = 128
-- The flame graph leaves out boxes that are narrower or deeper than this.
local MIN_FLAME_WIDTH, MAX_FLAME_DEPTH = 0.1, 64
-- The roofline shows this many kernels.
local MAX_KERNELS = 8
-- A source of up to SHORT_SOURCE lines is shown whole. A longer one shows CONTEXT lines around each line that ran.
local SHORT_SOURCE, CONTEXT = 150, 3
-- The timeline is drawn with this many levels of opacity.
local OPACITIES = 5

---@alias Profile table What `kscript profile --json` wrote.

---@class Shade
---@field opacity number
---@field path string An SVG path, with one unit for each column.

---Turns a track of the timeline into one SVG path for each level of opacity.
---@param shades string One hexadecimal digit for each column, which says how busy the track is there.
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
  for shade = 1, OPACITIES do
    if runs[shade] then table.insert(result, { opacity = shade / OPACITIES, path = table.concat(runs[shade]) }) end
  end
  return result
end

---Chooses round numbers for the time axis, from 0 up to `last`.
---@param last integer
---@return { value: integer, at: number }[]
local function ticks(last)
  local step, result = 1, {}
  while last > 50 * step do step = step * 10 end
  if last > 20 * step then
    step = step * 10
  elseif last > 10 * step then
    step = step * 5
  elseif last > 5 * step then
    step = step * 2
  end
  -- A label in the last twentieth of the axis would not fit.
  for value = 0, last * 19 // 20, step do
    table.insert(result, { value = value, at = 100 * value / math.max(last, 1) })
  end
  return result
end

---Lays out the timeline, with a row for each track of each core. A core's waits are drawn on its scalar pipe's row.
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

---Chooses a warm colour from a function's name, so that the function has the same colour everywhere.
---@param name string
---@return integer
local function hue_of(name)
  local hue = 0
  for _, byte in ipairs({ name:byte(1, 40) }) do hue = (hue * 31 + byte) % 47 end
  return hue
end

---Lays out the flame graph's boxes, with the outermost function at depth 0.
---@param profile Profile
---@return { boxes: table[], depth: integer }
function draw.flames(profile)
  -- The call tree. A node lists its children in order, and `named` finds them by name.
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
      local width = 100 * node.cycles / math.max(root.cycles, 1)
      if width >= MIN_FLAME_WIDTH and depth < MAX_FLAME_DEPTH then
        table.insert(result.boxes, {
          name = node.name, cycles = node.cycles, left = left, width = width, depth = depth, hue = hue_of(node.name),
        })
        result.depth = math.max(result.depth, depth + 1)
        place(node, left, depth + 1)
      end
      left = left + width
    end
  end
  place(root, 0, 0)
  return result
end

---Makes a logarithmic axis of whole decades, with room around the values, from pixel `from` to pixel `to`. Returns the
---function from a value to its pixel, and the axis's labels.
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

---Sums the launches of each kernel, and returns the costliest kernels that did arithmetic and used global memory.
---@param profile Profile
---@return table[]
local function kernels(profile)
  local all, named = {}, {}
  for _, launch in ipairs(profile.launches) do
    local operations = launch.flops + launch.integer_ops
    if operations > 0 and launch.global_bytes > 0 then
      if not named[launch.func] then
        named[launch.func] = { name = launch.func, operations = 0, bytes = 0, cycles = 0, order = #all }
        table.insert(all, named[launch.func])
      end
      local sum = named[launch.func]
      sum.operations = sum.operations + operations
      sum.bytes = sum.bytes + launch.global_bytes
      sum.cycles = sum.cycles + launch.core_cycles
    end
  end
  table.sort(all, function(a, b)
    if a.cycles ~= b.cycles then return a.cycles > b.cycles end
    return a.order < b.order
  end)
  return { table.unpack(all, 1, math.min(#all, MAX_KERNELS)) }
end

---Lays out the roofline of one core, in a picture of 640 by 320 pixels. Returns nil if it would have no points.
---@param profile Profile
---@return table?
function draw.roofline(profile)
  local points = kernels(profile)
  if #points == 0 then return nil end
  local peak = 2 * profile.timing.vector_lanes -- A multiply-add is two operations.
  local bandwidth = 2 * profile.dma_share -- A core has one DMA pipe in each direction.
  local across, up = { peak / bandwidth }, { peak }
  for _, point in ipairs(points) do
    point.intensity = point.operations / point.bytes
    point.rate = point.operations / point.cycles
    table.insert(across, point.intensity)
    table.insert(up, point.rate)
  end
  local x, columns = axis(across, 60, 620)
  local y, rows = axis(up, 275, 10)
  for _, point in ipairs(points) do
    point.x = x(point.intensity)
    point.y = y(point.rate)
    point.roof = math.min(peak, point.intensity * bandwidth)
  end
  local start = math.max(tonumber(columns[1].label), tonumber(rows[1].label) / bandwidth)
  local roof = ("M%.1f %.1fL%.1f %.1fH620"):format(x(start), y(start * bandwidth), x(peak / bandwidth), y(peak))
  return { points = points, columns = columns, rows = rows, roof = roof, peak = peak, bandwidth = bandwidth }
end

---Lists the lines to show of each file, with the costliest file first. A line's `heat` is its cycles as a share of the
---costliest line's.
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
    if #text <= SHORT_SOURCE then
      for number = 1, #text do shown[number] = true end
    end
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
