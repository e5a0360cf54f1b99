-- The graph of a model's layers, found by running it and seeing which layer reads whose output.

local graph, torch = require("graph"), require("torch")

local ipairs, pairs, rawget, setmetatable, tostring, type =
  ipairs, pairs, rawget, setmetatable, tostring, type

---@param value any a tensor, or tables of them
---@param visit fun(storage: torch.Storage)
local function eachStorage(value, visit)
  if torch.isTensor(value) and value:storage() then
    visit(value:storage())
  elseif type(value) == "table" then
    for _, part in ipairs(value) do
      eachStorage(part, visit)
    end
  end
end

---@param model nn.Module
---@param input any
---@return graph.Graph graph each node's data is a layer's description
return function(model, input)
  local result, writers, own = graph.Graph(), {}, {}
  local entrance = graph.Node("input")
  eachStorage(input, function(storage)
    writers[storage] = entrance
  end)

  ---A container that joins its children's outputs itself, as nn.Concat does, gets a node too.
  local function record(module, given, output)
    local node, sources = graph.Node(tostring(module):match("[^\n{]*")), {}
    local function note(storage)
      sources[#sources + 1] = writers[storage]
    end
    if module.modules then
      local isNew = false
      eachStorage(output, function(storage)
        isNew = isNew or not writers[storage]
      end)
      for _, child in ipairs(isNew and module.modules or {}) do
        eachStorage(child.output, note)
      end
    elseif output ~= given or module.inplace then
      eachStorage(given, note)
    end
    for _, source in ipairs(sources) do
      result:add(graph.Edge(source, node))
    end
    eachStorage(sources[1] and output, function(storage)
      writers[storage] = node
    end)
  end

  local _ <close> = setmetatable({}, {
    __close = function()
      for module, held in pairs(own) do
        module.updateOutput = held[1]
      end
    end,
  })
  model:apply(function(module)
    local method = module.updateOutput
    if not own[module] then
      own[module] = { rawget(module, "updateOutput") }
      function module:updateOutput(given)
        local output = method(self, given)
        record(self, given, output)
        return output
      end
    end
  end)
  model:forward(input)
  return result
end
