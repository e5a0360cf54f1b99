-- Copies what the workers have gathered to the device, on a stream beside the script's own.

local cuda = require("gtrun.core").cuda
local torch = require("torch")

local pairs, setmetatable = pairs, setmetatable

-- Far above the streams that scripts reserve.
local SIDE_STREAM = 1000

---@class gt.data.Upload
---@field types table<integer, string>
---@field device integer
---@field stages table[] two sets of device tensors: one is read while the other is filled
local Upload = {}
Upload.__index = Upload

---@param types table<integer, string>
---@return gt.data.Upload? upload nil if no result is a Cuda tensor
function Upload.new(types)
  for _, class in pairs(types) do
    if class:find("Cuda") then
      cuda.count() -- raises where there is no device
      return setmetatable(
        { types = types, device = cuda.get_device(), stages = { {}, {} } },
        Upload
      )
    end
  end
end

---Makes the loader's device current, until the result is closed. That also restores the stream.
---@return table
function Upload:enter()
  local device, stream = cuda.get_device(), cuda.get_stream()
  cuda.set_device(self.device)
  return setmetatable({}, {
    __close = function()
      cuda.set_device(device)
      if cuda.get_stream() ~= stream then
        cuda.set_stream(stream)
      end
    end,
  })
end

---@param tensor torch.Tensor
---@return torch.Tensor
local function pinned(tensor)
  if cuda.is_pinned(tensor:storage()) then
    return tensor
  end
  local storage = tensor:storage().new()
  cuda.pin(storage)
  return tensor.new():set(storage):resizeAs(tensor):copy(tensor)
end

---The copy follows the work queued so far, which may still be reading this stage, and runs beside
---all later work. The columns become page-locked, and must be left alone until `wait`.
---@param columns table
---@return table staged the same keys, on the device where they are wanted there
function Upload:start(columns)
  local _ <close> = self:enter()
  local stage, staged = table.remove(self.stages, 1), {}
  self.stages[2] = stage
  for key, column in pairs(columns) do
    staged[key] = column
    if (self.types[key == "windows" and 1 or key] or ""):find("Cuda") then
      local class = torch.type(column):gsub("^torch%.", "%0Cuda"):gsub("CudaFloat", "Cuda")
      stage[key] = torch.type(stage[key]) == class and stage[key] or torch.getmetatable(class).new()
      columns[key], staged[key] = pinned(column), stage[key]:resize(column:size())
    end
  end
  cuda.await(cuda.record(nil, cuda.get_stream()), nil, SIDE_STREAM)
  cuda.set_stream(SIDE_STREAM)
  for key, column in pairs(columns) do
    if staged[key] ~= column then
      staged[key]:copyAsync(column)
    end
  end
  return staged
end

function Upload:wait()
  cuda.wait(self.device, SIDE_STREAM)
end

return Upload
