-- torch.save and torch.load, and their counterparts for strings and storages.

local errors = require("gtrun.base.errors")
local files = require("gtrun.core").files
local open = require("torch.serial.open")
local sessions = require("torch.serial.sessions")
local torch = require("torch")

local error, next, pcall, tostring, type = error, next, pcall, tostring, type

---@alias torch.Format "binary"|"ascii"|"b32"|"b64" the last two fix the width of longs

---@class torch.FileOptions
---@field format? torch.Format
---@field referenced? boolean
---@field functions? boolean whether to load saved functions, which can run any code

local FORMATS = { binary = true, ascii = true, b32 = true, b64 = true }
local OPTIONS = { format = "string", referenced = "boolean", functions = "boolean" }

---@param op string
---@param format? torch.Format|torch.FileOptions
---@param referenced? boolean
---@return torch.FileOptions
local function checkOptions(op, format, referenced)
  local options = { referenced = referenced }
  for key, value in next, type(format) == "table" and format or { format = format or nil } do
    options[key] = value --[[@as any]]
  end
  for key, value in next, options do
    if not OPTIONS[key] then
      errors.raise("%s: expected the options format, referenced or functions, got %s", op, key)
    elseif type(value) ~= OPTIONS[key] then
      errors.raise(
        "%s: expected a %s as '%s', got %s",
        op,
        OPTIONS[key],
        key,
        errors.describe(value)
      )
    end
  end
  if options.format and not FORMATS[options.format] then
    errors.raise(
      "%s: expected the format binary, ascii, b32 or b64, got %s",
      op,
      tostring(options.format)
    )
  end
  return options
end

---@param file torch.File
---@param object any
---@param options torch.FileOptions
local function writeWhole(file, object, options)
  if options.format == "ascii" then
    file:ascii()
  end
  file:longSize(options.format == "b32" and 4 or 8):referenced(options.referenced ~= false)
  file:writeObject(object)
end

---Sets the file to the form that its first bytes show.
---@param op string
---@param file torch.File
local function detectForm(op, file)
  local first = files.peek(file)
  local seekable = files.remaining(file) ~= nil
  if not seekable and first and first <= 57 then -- a pipe shows one byte only
    return first >= 48 and file:ascii()
  end
  local head = open.upTo(file, 16)
  local start, lineEnd = head:gsub("^\239\187\191", "   "):match("^%s*()%d(%s)")
  if start and seekable then
    files.flag(file:seek(start):ascii(), op, "crlf", lineEnd == "\r")
  elseif head:find("^[\1-\9]\0\0\0") or head:find("^\0\0\0[\1-\9]") or head == "\0\0\0\0" then
    files.flag(file:seek(1), op, "swapped", string.unpack("=I4", head) > 9)
  else
    local name = sessions.source(sessions.of(file, op))
    local cut = #head > 0 and #head < 4 and head:find("^[%d\0-\9]")
    errors.raise(
      "%s: %s is %s",
      op,
      name,
      cut and "truncated" or "not a .t7 file: " .. open.guess(head)
    )
  end
end

---An error from a class's hook gains the name of the file.
---@param op string
---@param file torch.File
---@param options torch.FileOptions
---@param longSize 4|8
---@return boolean ok
---@return any objectOrError
local function attempt(op, file, options, longSize)
  local session = sessions.restart(file, op)
  session.functions = options.functions
  local ok, result = pcall(file.readObject, file:longSize(longSize))
  local source = sessions.source(session)
  if not ok and type(result) == "string" and not result:find(source, 1, true) then
    result = ("%s (while reading %s, before offset %d)"):format(result, source, file:position() - 1)
  end
  return ok, result
end

---Nothing in a binary file says how wide its longs are, but a wrong width cannot get past many
---tensors. So after a failure 4 bytes are tried, and count if they lead exactly to the file's end.
---@param op string
---@param file torch.File
---@param options torch.FileOptions
---@return any
local function readWhole(op, file, options)
  detectForm(op, file)
  local ok, result = attempt(op, file, options, options.format == "b32" and 4 or 8)
  local undecided = file:isBinary() and options.format ~= "b32" and options.format ~= "b64"
  if not ok and undecided and sessions.of(file, op).hooked and files.remaining(file) then
    local reached = file:position()
    local fits, second = attempt(op, file:seek(1), options, 4)
    if fits and files.remaining(file) == 0 or not fits and file:position() > reached + 64 then
      ok, result = fits, second
    end
  end
  if not ok then
    error(result, 0)
  end
  return result
end

---`save(name, object [, format [, referenced]])`, `saveobj` Saves a tensor, a model, a table or
---nearly any other value as a .t7 file. Until that is complete and on disk, the file keeps what it
---held before.
---@param name string
---@param object any
---@param format? torch.Format|torch.FileOptions "binary" by default
---@param referenced? boolean false writes an object again each time that it appears
function torch.save(name, object, format, referenced)
  local options = checkOptions("torch.save", format, referenced)
  open.toReplace("torch.save", name, function(file)
    writeWhole(file, object, options)
  end)
end

---`load(name [, format]): any`, `loadobj` Loads a .t7 file, in whichever format it has. Functions
---in it are left out unless `functions` is true.
---@param name string
---@param format? torch.Format|torch.FileOptions needed only for a pipe
---@param referenced? boolean not needed: files load however they were saved
---@return any
function torch.load(name, format, referenced)
  local options = checkOptions("torch.load", format, referenced)
  local file <close> = open.toRead("torch.load", name)
  return readWhole("torch.load", file, options)
end

torch.saveobj, torch.loadobj = torch.save, torch.load

---As `torch.serialize`, but gives a CharStorage.
---@param object any
---@param format? torch.Format|torch.FileOptions "binary" by default
---@return torch.Storage bytes
function torch.serializeToStorage(object, format)
  local options, bytes = checkOptions("torch.serialize", format), torch.CharStorage()
  local file <close> = open.inMemory("torch.serialize", bytes, "w")
  writeWhole(file, object, options)
  return bytes
end

---The bytes that `torch.save` would write, as a string.
---@param object any
---@param format? torch.Format|torch.FileOptions "binary" by default
---@return string
function torch.serialize(object, format)
  return torch.serializeToStorage(object, format):string()
end

---As `torch.deserialize`, from a storage or a tensor of bytes.
---@param bytes any a torch.CharStorage or torch.ByteStorage, or a tensor of either
---@param format? torch.Format|torch.FileOptions found from the bytes by default
---@return any
function torch.deserializeFromStorage(bytes, format)
  local options = checkOptions("torch.deserialize", format)
  if torch.isTensor(bytes) then
    bytes = bytes:clone():storage() or torch.CharStorage()
  end
  local file <close> = open.inMemory("torch.deserialize", bytes, "r")
  return readWhole("torch.deserialize", file, options)
end

---The object in a string from `torch.serialize`. Functions are loaded unless `functions` is false,
---which is wise for bytes from a stranger.
---@param text string
---@param format? torch.Format|torch.FileOptions found from the bytes by default
---@return any
function torch.deserialize(text, format)
  if type(text) ~= "string" then
    errors.raise("torch.deserialize: expected a string, got %s", errors.describe(text))
  end
  return torch.deserializeFromStorage(torch.CharStorage():string(text), format)
end
