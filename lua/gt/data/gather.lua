-- What a worker does: collects samples into buffers, and draws where each is cropped.

local errors = require("gtrun.base.errors")
local order = require("gt.data.order")
local torch = require("torch")

local error, ipairs, setmetatable, tostring, type, xpcall =
  error, ipairs, setmetatable, tostring, type, xpcall
local pack, traceback = table.pack, debug.traceback

---@class gt.data.gather
---@field options table in a worker, those of its loader
local gather = {}

---A buffer is page-locked, which only the loader's thread can make it, so it never grows here.
---@param buffer? torch.Tensor
---@param class string
---@param sizes integer[]
---@return torch.Tensor
local function fit(buffer, class, sizes)
  local count = 1
  for _, size in ipairs(sizes) do
    count = count * size
  end
  local fits = buffer and torch.type(buffer) == class and #buffer:storage() >= count
  return (fits and buffer or torch.getmetatable(class).new()):resize(torch.LongStorage(sizes))
end

---@param options table
---@param indices torch.Tensor
---@param buffers torch.Tensor[]
---@return torch.Tensor[] columns
local function fromTensors(options, indices, buffers)
  local columns, count = {}, indices:size(1)
  for i, source in ipairs(options.tensors) do
    local sizes = source:size():totable()
    sizes[1] = count
    columns[i] = fit(buffers[i], torch.type(source), sizes)
    if source:dim() > 2 and source:isContiguous() then -- a sample then moves as one run
      columns[i]:view(count, -1):index(source:view(options.size, -1), 1, indices)
    else
      columns[i]:index(source, 1, indices)
    end
  end
  return columns
end

local generator = torch.Generator()

---Calls the script's function with random numbers that belong to the sample.
---@param options table
---@param epoch integer
---@param index integer
---@param argument any
---@return table results
local function callSeeded(options, epoch, index, argument)
  local seed = order.bits(~options.seed, epoch, index)
  torch.manualSeed(generator, seed >> 32)
  torch.setRNGState(torch.getRNGState(generator)) -- seeding would reset the devices' generators
  if options.workers > 0 then
    math.randomseed(seed)
  end
  local results = pack((options.sample or options.batch)(argument))
  if results.n == 0 then
    error("it returned nothing", 0)
  end
  for i = 1, results.n do
    local value = results[i]
    local onCpu = torch.isTensor(value) and value:dim() > 0 and not torch.type(value):find("Cuda")
    if not (onCpu or options.sample and type(value) == "number") then
      local wanted = options.sample and "a CPU tensor or a number" or "a CPU tensor"
      error(("expected %s as result %d, got %s"):format(wanted, i, errors.describe(value)), 0)
    end
  end
  return results
end

---@param results table of one sample
---@return string
local function describe(results)
  local parts = {}
  for i, value in ipairs(results) do
    parts[i] = errors.describe(value)
  end
  return table.concat(parts, " and ")
end

---@param value torch.Tensor|number
---@param column torch.Tensor
---@param row integer
---@return boolean stored false if it is not like the others
local function store(value, column, row)
  if type(value) == "number" ~= (column:dim() == 1) then
    return false
  elseif type(value) == "number" then
    column[row] = value
    return true
  end
  local place = column[row]
  return torch.type(value) == torch.type(place)
    and value:isSameSizeAs(place)
    and place:copy(value)
    and true
end

---Stacks tensors that differ in their first dimension.
---@param options table
---@param values torch.Tensor[]
---@param filler number
---@param buffer? torch.Tensor
---@return torch.Tensor column
local function padded(options, values, filler, buffer)
  local sizes = values[1]:size():totable()
  for _, value in ipairs(values) do
    sizes[1] = math.max(sizes[1], value:size(1))
  end
  sizes[1] = sizes[1] + -sizes[1] % options.padMultiple
  local column = fit(buffer, torch.type(values[1]), { #values, table.unpack(sizes) }):fill(filler)
  for row, value in ipairs(values) do
    local start = options.padSide == "left" and sizes[1] - value:size(1) + 1 or 1
    column[row]:narrow(1, start, value:size(1)):copy(value)
  end
  return column
end

---@param value any
---@param values torch.Tensor[] the earlier samples'
---@return boolean kept false if it is not like the others, apart from its length
local function keep(value, values)
  local first = values[1] or value
  local alike = torch.isTensor(value)
    and value:type() == first:type()
    and value:narrow(1, 1, 1):isSameSizeAs(first:narrow(1, 1, 1))
  values[#values + 1] = alike and value:clone() or nil -- the function may reuse its tensors
  return alike
end

---@param options table
---@param columns any[] in which each padded result is still a list
---@param buffers torch.Tensor[]
local function padColumns(options, columns, buffers)
  local mask
  for i = 1, #columns do
    if options.pad[i] and options.mask and not mask then
      mask = {}
      for row, value in ipairs(columns[i]) do
        mask[row] = torch.ByteTensor(value:size(1)):fill(1)
      end
    end
    columns[i] = options.pad[i] and padded(options, columns[i], options.pad[i], buffers[i])
      or columns[i]
  end
  for i in pairs(options.pad) do
    if not columns[i] then
      error(("'pad' has a value for result %d, but a sample has %d"):format(i, #columns), 0)
    end
  end
  columns[#columns + 1] = mask and padded(options, mask, 0, buffers[#columns + 1])
end

---@param options table
---@param epoch integer
---@param indices torch.Tensor
---@param buffers torch.Tensor[]
---@param progress { index: integer } the sample in hand, for an error
---@return torch.Tensor[] columns
local function fromSamples(options, epoch, indices, buffers, progress)
  local columns, first = {}, nil
  for row = 1, indices:size(1) do
    progress.index = indices[row]
    local results = callSeeded(options, epoch, progress.index, progress.index)
    first = first or describe(results)
    for i, value in ipairs(results) do
      if row == 1 and options.pad[i] then
        columns[i] = torch.isTensor(value) and {}
          or error(("expected a tensor to pad as result %d, got a number"):format(i), 0)
      elseif row == 1 then
        local sizes = type(value) == "number" and {} or value:size():totable()
        table.insert(sizes, 1, indices:size(1))
        columns[i] = fit(buffers[i], torch.typename(value) or "torch.DoubleTensor", sizes)
      end
      if
        row > 1 and #results ~= #columns
        or not (
          options.pad[i] and keep(value, columns[i])
          or not options.pad[i] and store(value, columns[i], row)
        )
      then
        error(("it is %s, but sample %d is %s"):format(describe(results), indices[1], first), 0)
      end
    end
  end
  progress.index = nil
  padColumns(options, columns, buffers)
  return columns
end

---@param options table
---@param epoch integer
---@param indices torch.Tensor
---@param buffers torch.Tensor[]
---@return torch.Tensor[] columns copies, since the function may reuse its tensors
local function fromBatch(options, epoch, indices, buffers)
  local columns = {}
  for i, value in ipairs(callSeeded(options, epoch, indices[1], indices:clone())) do
    columns[i] = fit(buffers[i], torch.type(value), value:size():totable()):copy(value)
  end
  return columns
end

---For each image, the rows and then the columns of its padded form that the result takes.
---@param options table
---@param epoch integer
---@param indices torch.Tensor
---@param images torch.Tensor
---@param buffer? torch.Tensor
---@return torch.Tensor
local function drawWindows(options, epoch, indices, images, buffer)
  local count = indices:size(1)
  if images:dim() ~= 4 or images:size(1) ~= count then
    local problem = "crop and flip expected %d images of channels x height x width, got %s"
    error(problem:format(count, errors.describe(images)), 0)
  end
  local fullHeight, fullWidth =
    images:size(3) + 2 * options.padding, images:size(4) + 2 * options.padding
  local height, width = table.unpack(options.crop or { images:size(3), images:size(4) })
  if height > fullHeight or width > fullWidth then
    error(("cannot crop %dx%d from %dx%d"):format(height, width, fullHeight, fullWidth), 0)
  end
  local tops, lefts, steps = {}, {}, {}
  for row = 1, count do
    local bits = order.bits(options.seed, epoch, indices[row])
    local mirrored = options.flip and bits < 0
    tops[row] = (bits & 0x7fffffff) % (fullHeight - height + 1)
    lefts[row] = (bits >> 31 & 0x7fffffff) % (fullWidth - width + 1)
      + (mirrored and width + 1 or 0)
    steps[row] = mirrored and -1 or 1
  end
  ---@param values integer[]
  ---@param length integer
  ---@return torch.Tensor
  local function across(values, length)
    return torch.IntTensor(values):view(count, 1):expand(count, length)
  end
  ---@param length integer
  ---@return torch.Tensor
  local function counting(length)
    return torch.IntTensor():range(1, length):view(1, length):expand(count, length)
  end
  local windows = fit(buffer, "torch.LongTensor", { count, height + width })
  windows:narrow(2, 1, height):copy(counting(height) + across(tops, height))
  local columns = torch.cmul(counting(width), across(steps, width)):add(across(lefts, width))
  windows:narrow(2, height + 1, width):copy(columns)
  return windows
end

---@param problem any
---@return string
local function trace(problem)
  local frame = debug.getinfo(3, "S")
  if frame and frame.source == debug.getinfo(1, "S").source then
    return tostring(problem)
  end
  return (traceback(tostring(problem), 2):gsub("\n\t[^\n]*/gt/data/gather%.lua:.*", ""))
end

---@param options table
---@param epoch integer
---@param indices torch.Tensor
---@param buffers table what an earlier call returned, to be filled again
---@return table? columns a list of tensors, and `windows` if images are cropped or flipped
---@return string? problem
function gather.run(options, epoch, indices, buffers)
  local progress, state = {}, torch.getRNGState()
  local _ <close> = setmetatable({}, {
    __close = function()
      torch.setRNGState(state)
    end,
  })
  local ok, result = xpcall(function()
    ---@type table
    local columns = options.tensors and fromTensors(options, indices, buffers)
      or (options.sample and fromSamples or fromBatch)(options, epoch, indices, buffers, progress)
    progress.index = nil
    if options.crop or options.flip or options.padding > 0 then
      columns.windows = drawWindows(options, epoch, indices, columns[1], buffers.windows)
    end
    return columns
  end, trace)
  if ok then
    return result
  end
  return nil, (progress.index and ("sample %d: "):format(progress.index) or "") .. result
end

return gather
