-- How a graph is wired, as lists of steps that name nodes by their place in the forward order.
--
-- Graphs of one shape share a route. A recurrent net has a clone for each time step, and walking
-- the clones costs more in cache misses than in instructions.

local concat, ipairs, setmetatable = table.concat, ipairs, setmetatable

---@class nngraph.Step
---@field at integer
---@field sources integer[] the nodes that feed it
---@field arity integer how many values it is fed
---@field picks? integer which element of its source's output it hands on
---@field parts? integer how many elements its output must have
---@field readers integer[] the nodes that read its whole output, in the order of backward
---@field slots (integer|false)[] for each reader, which input this is; false if the only one
---@field only? integer the one reader of its output, if there is nothing else to gather
---@field pickers? nngraph.Step[] the steps that read one element of its output

---@class nngraph.Route
---@field forward nngraph.Step[] from the graph's input to its output
---@field backward nngraph.Step[]

---@type table<string, nngraph.Route>
local routes = setmetatable({}, { __mode = "v" })

---@param list any[]
---@param item any
local function append(list, item)
  list[#list + 1] = item
end

---@param model nn.gModule
---@return nngraph.Route
local function trace(model)
  local forward, backward, places = {}, {}, {}
  for at, node in ipairs(model.forwardnodes) do
    local data, sources = node.data, {}
    for slot, source in ipairs(data.mapindex) do
      sources[slot] = places[source]
    end
    places[data] = at
    forward[at] = {
      at = at,
      sources = sources,
      arity = at == 1 and model.nInputs or #sources,
      picks = data.selectindex,
      parts = data.nSplitOutputs,
      readers = {},
      slots = {},
    }
  end
  for i, node in ipairs(model.backwardnodes) do
    local step = forward[places[node.data]]
    backward[i] = step
    for slot, place in ipairs(step.sources) do
      local source = forward[place]
      if step.picks then
        source.pickers = source.pickers or {}
        append(source.pickers, step)
      else
        append(source.readers, step.at)
        append(source.slots, step.arity > 1 and slot)
      end
    end
  end
  for _, step in ipairs(forward) do
    step.only = #step.readers == 1 and not step.pickers and step.readers[1] or nil
  end
  return { forward = forward, backward = backward }
end

---@param model nn.gModule
---@return nngraph.Route route not to be changed
return function(model)
  local route, words = trace(model), {}
  for i, step in ipairs(route.backward) do
    local sources = concat(step.sources, ",")
    words[i] = concat({ step.at, step.arity, step.picks or "", step.parts or "", sources }, ":")
  end
  local shape = concat(words, " ")
  route = routes[shape] or route
  routes[shape] = route
  return route
end
