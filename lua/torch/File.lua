-- `torch.File` and its subclasses.

local errors = require("gtrun.base.errors")
local files = require("gtrun.core").files
local reader = require("torch.serial.reader")
local sessions = require("torch.serial.sessions")
local torch = require("torch")
local writer = require("torch.serial.writer")

local pairs, pcall, error, tostring, type = pairs, pcall, error, tostring, type
local flag = files.flag

local LITTLE_ENDIAN = string.pack("=i2", 1) == "\1\0"

---The base class of files that read and write numbers, storages and objects. A file starts as text,
---pedantic and referenced. Methods that set something return the file.
---@class torch.File : userdata
---Reads a line without its end ("*l"), or all the rest ("*a").
---@field readString fun(self: torch.File, format: "*l"|"*a"): string
---@field writeString fun(self: torch.File, text: string): integer Writes the text as it is.
---@field seek fun(self: torch.File, position: integer): torch.File Moves to a byte, from 1.
---@field seekEnd fun(self: torch.File): torch.File Moves past the last byte.
---@field position fun(self: torch.File): integer The place of the next byte, from 1.
---@field synchronize fun(self: torch.File): torch.File Hands buffered writes to the system.
---Closes the file. Unlike collection and `<close>`, it reports a failure of the last buffered write.
---@field close fun(self: torch.File): torch.File
---@field [string] any
local File = torch.newmetatable("torch.File")
torch.File = File

---`torch.File:readByte([count])`, `readChar`, `readShort`, `readInt`, `readLong`, `readHalf`,
---`readBFloat16`, `readFloat`, `readDouble`
---Reads one number; or `count` of them, as a new storage. Given a storage, it fills that and
---returns how many it read.

---`torch.File:writeByte(value)`, `writeChar`, `writeShort`, `writeInt`, `writeLong`, `writeHalf`,
---`writeBFloat16`, `writeFloat`, `writeDouble`
---Writes a number or a storage, and returns how many elements that was.

for name, method in pairs(files.methods) do
  File[name] = method
end

---@param class table
---@param name string of the new method, which returns the file
---@param field string
---@param value boolean
local function addSetter(class, name, field, value)
  class[name] = function(self)
    flag(self, name, field, value)
    return self
  end
end

---@param name string of the new method
---@param field string
---@param value boolean of the field when the answer is true
local function addQuery(name, field, value)
  File[name] = function(self)
    return flag(self, name, field) == value
  end
end

---`torch.File:ascii()`, `binary`, `isAscii`, `isBinary`
---Chooses, or tells, whether numbers are text or bytes. Byte and Char are raw in both.

---`torch.File:autoSpacing()`, `noAutoSpacing`, `isAutoSpacing`
---Chooses, or tells, whether text gets a space between numbers and a line end after each call.

---`torch.File:pedantic()`, `quiet`, `isQuiet`, `hasError`, `clearError`
---A pedantic file raises an error when a transfer fails. A quiet one notes it until `clearError`,
---and gives 0, "", nil or a short storage.

---`torch.File:isReadable()`, `isWritable` What its mode allows.

addSetter(File, "ascii", "binary", false)
addSetter(File, "binary", "binary", true)
addSetter(File, "autoSpacing", "unspaced", false)
addSetter(File, "noAutoSpacing", "unspaced", true)
addSetter(File, "pedantic", "quiet", false)
addSetter(File, "quiet", "quiet", true)
addSetter(File, "clearError", "failed", false)
addQuery("isAscii", "binary", false)
addQuery("isBinary", "binary", true)
addQuery("isAutoSpacing", "unspaced", false)
addQuery("isQuiet", "quiet", true)
addQuery("isReadable", "readable", true)
addQuery("isWritable", "writable", true)
addQuery("hasError", "failed", true)

---Reads an Int, and tells whether it is 1.
---@return boolean
function File:readBool()
  return self:readInt() == 1
end

---Writes an Int that is 1 or 0.
---@param value any anything but true is written as false
---@return integer count
function File:writeBool(value)
  return self:writeInt(value == true and 1 or 0)
end

---Sets the width of a Long in binary. A value that does not fit is an error.
---@param size? 0|4|8 the bytes of a long in binary; 0 means 8
---@return torch.File
function File:longSize(size)
  if size ~= nil and size ~= 0 and size ~= 4 and size ~= 8 then
    errors.raise("longSize: expected 0, 4 or 8, got %s", tostring(size))
  end
  flag(self, "longSize", "short_longs", size == 4)
  return self
end

---Chooses whether an object that comes again is written as a reference to its first appearance,
---even if it has changed since.
---@param on boolean
---@return torch.File
function File:referenced(on)
  if type(on) ~= "boolean" then
    errors.raise("referenced: expected true or false, got %s", errors.describe(on))
  end
  sessions.of(self, "referenced").referenced = on
  return self
end

---Whether repeated objects are written as references.
---@return boolean
function File:isReferenced()
  return sessions.of(self, "isReferenced").referenced
end

---Whether `writeObject` can save a value. It does not look inside tables.
---@param value any
---@return integer? tag nil if it cannot be saved
function File:isWritableObject(value)
  local carries = sessions.of(self, "isWritableObject").carries
  return writer.tagOf(value) or carries and carries(value) and sessions.TAGS.object or nil
end

---A quiet file notes a failed transfer and gives nil. Hooks that call back still fail as a whole.
---@param session torch.Session
---@param transfer function
---@param ... any
---@return any
local function attempt(session, transfer, ...)
  local file = session.file
  if session.calls > 0 or not file:isQuiet() then
    return transfer(session, ...)
  end
  local failedBefore = flag(file, "clearError", "failed", false)
  local ok, result = pcall(transfer, session, ...)
  local failed = file:hasError()
  flag(file, "clearError", "failed", failed or failedBefore)
  if not (ok or failed) then
    error(result, 0)
  elseif ok then
    return result
  end
end

---Reads an object in the form of `torch.save`.
---@return any
function File:readObject()
  return attempt(sessions.of(self, "readObject"), reader.read)
end

---`writeObject(object [, unused, replace])` Writes an object in the form of `torch.save`.
---@param object any
---@param _ any a name for messages in Torch7; here they give the path of the field
---@param replace? fun(value: any): any sees each value first, and may return one to write instead
function File:writeObject(object, _, replace)
  attempt(sessions.of(self, "writeObject"), writer.write, object, replace)
end

---@return string
function File:__tostring__()
  local name, open = files.describe(self)
  local mode = (self:isReadable() and "r" or "") .. (self:isWritable() and "w" or "")
  return ("%s%s [status: %s -- mode %s]"):format(
    self.__typename,
    name and " on <" .. name .. ">" or "",
    open and "open" or "closed",
    mode
  )
end

---@param name string
---@param parent string
---@param open fun(class: table, ...: any): torch.File?
---@return table class
local function define(name, parent, open)
  local class
  class = torch.newmetatable(name, parent, function(...)
    return open(class, ...)
  end, files.abandon)
  class.__close = files.abandon
  return class
end

---`torch.DiskFile(name [, mode [, quiet]])`
---A file on disk, in the mode "r" (the default), "w" or "rw". With `quiet` it starts as a quiet
---file, and failing to open it gives nil.
---@class torch.DiskFile : torch.File
local DiskFile = define("torch.DiskFile", "torch.File", function(class, name, mode, quiet)
  return files.open_disk(class, "DiskFile", name, mode or "r", quiet)
end)

---`torch.DiskFile:nativeEndianEncoding()`, `littleEndianEncoding`, `bigEndianEncoding`
---Chooses the byte order of binary numbers.

addSetter(DiskFile, "nativeEndianEncoding", "swapped", false)
addSetter(DiskFile, "littleEndianEncoding", "swapped", not LITTLE_ENDIAN)
addSetter(DiskFile, "bigEndianEncoding", "swapped", LITTLE_ENDIAN)
---`torch.DiskFile:noBuffer()` Hands each write to the system at once, from now on.
DiskFile.noBuffer = files.unbuffer

---Whether this machine is little-endian.
---@return boolean
function DiskFile.isLittleEndianCPU()
  return LITTLE_ENDIAN
end

---Whether this machine is big-endian.
---@return boolean
function DiskFile.isBigEndianCPU()
  return not LITTLE_ENDIAN
end

---`torch.PipeFile(command [, mode [, quiet]])`
---A shell command's output, in the mode "r" (the default), or its input, in the mode "w".
---@class torch.PipeFile : torch.DiskFile

define("torch.PipeFile", "torch.DiskFile", function(class, command, mode, quiet)
  if mode == "rw" then
    errors.raise("PipeFile: expected the mode 'r' or 'w', got rw")
  end
  return files.open_pipe(class, "PipeFile", command, mode or "r", quiet)
end)

---`torch.MemoryFile([storage,] [mode])`
---A file in a CharStorage that ends with a zero byte. The mode is "rw" by default.
---@class torch.MemoryFile : torch.File
local MemoryFile = define("torch.MemoryFile", "torch.File", function(class, storage, mode)
  if storage == nil or type(storage) == "string" then
    storage, mode = torch.CharStorage(1):fill(0), storage or mode
  end
  return files.open_memory(class, "MemoryFile", storage, mode or "rw")
end)

---`torch.MemoryFile:storage()` The storage that holds its bytes.
MemoryFile.storage = files.storage

return File
