-- Graphs as Graphviz source and pictures.

local errors = require("gtrun.base.errors")
local torch = require("torch")

local ipairs, pairs, tostring, type = ipairs, pairs, tostring, type
local concat, format, sort = table.concat, string.format, table.sort
local io, os = io, os

local dot = {}

local KEYWORDS =
  { node = true, edge = true, graph = true, digraph = true, subgraph = true, strict = true }

---@param value any
---@return string
local function quote(value)
  local text = require("gtrun.base.written").text(tostring(value))
  return '"' .. text:gsub('[\\"]', "\\%0"):gsub("\n", "\\n") .. '"'
end

---@param attributes table<string, any>
---@return string
local function attributeList(attributes)
  local items = {}
  for key, value in pairs(attributes) do
    local text = tostring(value)
    local bare = key ~= "label" and text:find("^%a+$") and not KEYWORDS[text:lower()]
    items[#items + 1] = key .. "=" .. (bare and text or quote(text))
  end
  sort(items)
  return concat(items, " ")
end

---@param node graph.Node
---@return table<string, any>
function dot.attributesOf(node)
  local attributes = { label = node:label() }
  for key, value in pairs(node.graphNodeAttributes and node:graphNodeAttributes() or {}) do
    attributes[key] = value
  end
  return attributes
end

---@param subject graph.Graph
---@param title? string
---@param attributesOf? fun(node: graph.Node): table<string, any>
---@return string
function dot.source(subject, title, attributesOf)
  if not torch.isTypeOf(subject, "graph.Graph") then
    errors.raise("graph.dot: expected a graph, such as model.fg, got %s", errors.describe(subject))
  end
  local nodes, lines = subject.nodes, { "digraph G {" }
  if title then
    lines[2] = format("  labelloc=t; label=%s;", quote(title))
  end
  for id, node in ipairs(nodes) do
    lines[#lines + 1] =
      format("  n%d[%s];", id, attributeList((attributesOf or dot.attributesOf)(node)))
  end
  for _, edge in ipairs(subject.edges) do
    lines[#lines + 1] = format("  n%d -> n%d;", nodes[edge.from], nodes[edge.to])
  end
  return concat(lines, "\n") .. "\n}\n"
end

---@param name string
---@return string
local function shellWord(name)
  return "'" .. name:gsub("'", [['\'']]) .. "'"
end

---@param source string
---@param name? string
---@return string file NAME.svg, or NAME.dot where there is no Graphviz
function dot.write(source, name)
  if name ~= nil and type(name) ~= "string" then
    errors.raise("graph.dot: expected a file name, got %s", errors.describe(name))
  end
  local base = name or os.tmpname()
  local written = base .. ".dot"
  local file, problem = io.open(written, "w")
  if file then
    local _, writing = file:write(source)
    local _, closing = file:close()
    problem = (writing or closing) and written .. ": " .. (writing or closing)
  end
  if problem then
    errors.raise("graph.dot: cannot write %s", problem)
  end
  if not os.execute("command -v dot >/dev/null") then
    errors.warnOnce("no Graphviz", "wrote %s; install Graphviz to get an SVG picture too", written)
  elseif os.execute(format("dot -Tsvg <%s >%s", shellWord(written), shellWord(base .. ".svg"))) then
    written = base .. ".svg"
  else
    errors.raise("graph.dot: Graphviz could not draw %s", written)
  end
  if not name then
    os.remove(base)
    io.stderr:write("gtrun: the graph is in ", written, "\n")
  end
  return written
end

return dot
