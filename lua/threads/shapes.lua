-- Keeps the shapes of shared tensors in step. In Torch7, threads that share a tensor hold the very
-- same one, so resizing it in a job resizes it for the caller. Here each has its own view, and the
-- views are linked through a board that holds the latest shape. A thread posts its changes whenever
-- it sends a job or a result, and takes the others' whenever it receives one.

local classes = require("gtrun.core").classes
local native = require("threads.native")
local torch = require("torch")

local collectgarbage, next, setmetatable = collectgarbage, next, setmetatable
local move = table.move

local shapes = {}

---@class threads.Board
---@field get fun(self: threads.Board, key: string): any[]?, integer
---@field put fun(self: threads.Board, key: string, list?: any[]): integer
---@field keys fun(self: threads.Board): string
---@field version fun(self: threads.Board): integer
---@field id fun(self: threads.Board): integer

---@class threads.Link
---@field board threads.Board
---@field version integer of the board when `seen` was taken
---@field seen torch.Tensor the view as it was then

---@type table<torch.Tensor, threads.Link>
local links = setmetatable({}, { __mode = "k" })

---@type table<threads.Link, torch.Tensor> to go through: a weak key, unlike a value, outlives its finaliser
local linked = setmetatable({}, { __mode = "v" })

---@type table<integer, torch.Tensor> one of the views of each board, by its id
local views = setmetatable({}, { __mode = "v" })

---@type torch.Tensor[] kept from the collector until their changes are posted
local held = {}
local MOST_HELD = 1024

---Tells this Lua state from the others.
local AUTHOR = native.new_board():id()

-- The places in a posted shape; its sizes and then its strides follow.
local POSTED_BY, CLASS, STORAGE, OFFSET = 1, 2, 3, 4

---@param tensor torch.Tensor
---@param link threads.Link
---@return boolean
local function hasChanged(tensor, link)
  return not (tensor:isSetTo(link.seen) or tensor:dim() + link.seen:dim() == 0)
end

---@param tensor torch.Tensor
---@param link threads.Link
local function post(tensor, link)
  local dim = tensor:dim()
  local shape = { AUTHOR, tensor:type(), dim > 0 and tensor:storage(), tensor:storageOffset() }
  for d = 1, dim do
    shape[OFFSET + d], shape[OFFSET + dim + d] = tensor:size(d), tensor:stride(d)
  end
  link.version = link.board:put("", shape)
  link.seen:set(tensor)
end

---@param tensor torch.Tensor
---@param link threads.Link
---@param except? integer an author whose shape is left for later
local function take(tensor, link, except)
  if link.board:version() == link.version then
    return
  end
  local shape, version = link.board:get("")
  ---@cast shape any[]
  if shape[POSTED_BY] == except then
    return
  elseif shape[STORAGE] then
    local dim = (#shape - OFFSET) // 2
    local size = torch.LongStorage(move(shape, OFFSET + 1, OFFSET + dim, 1, {}))
    local stride = torch.LongStorage(move(shape, OFFSET + dim + 1, #shape, 1, {}))
    tensor:set(shape[STORAGE], shape[OFFSET], size, stride)
  else
    tensor:set()
  end
  link.version = version
  link.seen:set(tensor)
end

---@param tensor torch.Tensor
---@param board threads.Board
---@param version integer
---@return threads.Link
local function attach(tensor, board, version)
  local link = { board = board, version = version, seen = tensor.new():set(tensor) }
  links[tensor], linked[link], views[board:id()] = link, tensor, tensor
  return link
end

---@param tensor torch.Tensor
local function hold(tensor)
  if #held == MOST_HELD then
    for i = 1, MOST_HELD do
      if hasChanged(held[i], links[held[i]]) then
        post(held[i], links[held[i]])
      end
    end
    held = {}
  end
  held[#held + 1] = tensor
end

---@param tensors torch.Tensor[] that are about to be sent
---@return any[] list to send with them, for `shapes.receive`
function shapes.send(tensors)
  local list = { AUTHOR }
  for i = 1, #tensors do
    local link = links[tensors[i]] or attach(tensors[i], native.new_board(), 0)
    move({ tensors[i], link.board, link.version }, 1, 3, #list + 1, list)
  end
  return list
end

---A job sees what earlier jobs did to a tensor, but not what its sender has done since sending it.
---@param list any[]
function shapes.receive(list)
  for i = 2, #list, 3 do
    take(list[i], attach(list[i], list[i + 1], list[i + 2]), list[1])
    hold(list[i])
  end
end

---@param tensor torch.Tensor
---@return threads.Board board from which `shapes.view` makes the tensor, in any thread
function shapes.boardOf(tensor)
  local link = links[tensor] or attach(tensor, native.new_board(), 0)
  if link.board:version() == 0 or hasChanged(tensor, link) then
    post(tensor, link)
  end
  hold(tensor)
  return link.board
end

---@param board threads.Board
---@return torch.Tensor
function shapes.view(board)
  local tensor = views[board:id()]
  if not tensor then
    tensor = classes[board:get("")[CLASS]].new()
    attach(tensor, board, 0)
  end
  if not hasChanged(tensor, links[tensor]) then
    take(tensor, links[tensor])
  end
  hold(tensor)
  return tensor
end

---Posts this thread's changes.
---@param taking? boolean and takes those of the others
function shapes.settle(taking)
  local count = 0
  for link, tensor in next, linked do
    count = count + 1
    if hasChanged(tensor, link) then
      post(tensor, link)
    elseif taking then
      take(tensor, link)
    end
  end
  held = held[1] and {} or held
  -- Dead tensors are looked at too. The collector is charged for that, so that they stay few.
  if count >= 64 and collectgarbage("isrunning") then
    collectgarbage("step", count // 16)
  end
end

return shapes
