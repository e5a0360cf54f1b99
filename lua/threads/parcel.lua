-- Values on their way to another thread. A parcel is a list that a queue can take: the serialised
-- bytes, then pairs of an index and a value that travels beside them as it is.

local native = require("threads.native")
local open = require("torch.serial.open")
local sessions = require("torch.serial.sessions")
local shapes = require("threads.shapes")
local torch = require("torch")

local getmetatable, next, rawget, setmetatable, type =
  debug.getmetatable, next, rawget, setmetatable, type
local isShared, isStorage, isTensor = native.is_shared, torch.isStorage, torch.isTensor
local mathType = math.type

local parcel = {}

local POOL = "threads.Threads"

---@type table<torch.Storage, any[]> what travels beside the bytes that `save` gave
local beside = setmetatable({}, { __mode = "k" })

---A whole float would be read back as an integer, whose products wrap. -0.0 would not.
---@param value any
---@return boolean
local function alwaysCarried(value)
  if mathType(value) == "float" then
    return value % 1 == 0 and 1 / value ~= -math.huge
  end
  return type(value) == "userdata" and isShared(value)
end

---@param value any
---@return boolean
local function carriedWhenSharing(value)
  return alwaysCarried(value) or type(value) == "userdata" and isStorage(value)
end

---@class threads.Serializer
---@field save fun(value: any): torch.Storage
---@field load fun(bytes: torch.Storage): any

-- Whether the value being packed is a job whose tensors keep their shapes in step with the sender's.
-- It is no argument of `save`, since a script's own serialisation may stand in between.
local linking = false

---@param sharing boolean whether storages are shared, and not copied
---@return threads.Serializer
function parcel.serializer(sharing)
  local serializer = {}

  function serializer.save(value)
    local bytes, carried, tensors = torch.CharStorage(), {}, {}
    local file <close> = open.inMemory("threads", bytes, "w")
    local session = sessions.of(file, "threads")
    function session.carries(part)
      if type(part) == "table" and rawget(getmetatable(part) or parcel, "__name") == POOL then
        require("gtrun.base.errors").raise(
          "threads: cannot send a pool, nor a loader or table that holds one"
        )
      end
      return (sharing and carriedWhenSharing or alwaysCarried)(part)
    end
    session.sharing = sharing
    file:writeObject(value)
    if sharing and linking then
      for part in next, session.indices do
        tensors[#tensors + 1] = isTensor(part) and part or nil
      end
    end
    file:writeObject(tensors[1] and shapes.send(tensors))
    for index, object in next, session.objects do
      carried[#carried + 1], carried[#carried + 2] = index, object
    end
    beside[bytes] = carried
    return bytes
  end

  function serializer.load(bytes)
    local file <close> = open.inMemory("threads", bytes, "r")
    local session, carried = sessions.of(file, "threads"), beside[bytes] or {}
    session.sharing = sharing
    for i = 1, #carried, 2 do
      session.objects[carried[i]] = carried[i + 1]
    end
    local value = file:readObject()
    local links = file:readObject()
    if links then
      shapes.receive(links)
    end
    return value
  end

  return serializer
end

---@param serializer threads.Serializer
---@param value any
---@param list any[] a header, to which the parcel is added
---@param linked? boolean the shapes of its shared tensors are kept in step
---@return any[] list
function parcel.pack(serializer, value, list, linked)
  shapes.settle()
  linking = linked or false
  local bytes = serializer.save(value)
  linking = false
  if not isStorage(bytes) then
    require("gtrun.base.errors").raise(
      "threads: expected the serialisation's save to return a storage"
    )
  end
  local carried = beside[bytes] or {}
  list[#list + 1] = bytes
  return table.move(carried, 1, #carried, #list + 1, list)
end

---@param serializer threads.Serializer
---@param list any[]
---@param first integer where the parcel starts
---@return any value
function parcel.unpack(serializer, list, first)
  shapes.settle(true)
  beside[list[first]] = table.move(list, first + 1, #list, 1, {})
  return serializer.load(list[first])
end

return parcel
