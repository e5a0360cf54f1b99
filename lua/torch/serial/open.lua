-- Opening files for the functions that read or write one whole, and telling their formats apart.

local files = require("gtrun.core").files
local torch = require("torch")

local ipairs, require = ipairs, require

require("torch.File")
local DiskFile, MemoryFile =
  torch.getmetatable("torch.DiskFile"), torch.getmetatable("torch.MemoryFile")

local open = {}

---@param op string
---@param name string
---@return torch.DiskFile file in binary mode
function open.toRead(op, name)
  return files.open_disk(DiskFile, op, name, "r"):binary()
end

---@param op string
---@param bytes torch.Storage with no zero byte after the data
---@param mode "r"|"w"
---@return torch.MemoryFile file in binary mode
function open.inMemory(op, bytes, mode)
  return files.open_memory(MemoryFile, op, bytes, mode, true):binary()
end

---Replaces a file with what `write` writes. If that raises, or the process ends, the old one stays.
---@param op string
---@param name string
---@param write fun(file: torch.DiskFile) gets a file in binary mode
function open.toReplace(op, name, write)
  local file <close> = files.open_replacement(DiskFile, op, name, "w")
  write(file:binary())
  files.commit(file, op)
end

---@param file torch.File
---@param count integer
---@return string bytes fewer than `count` if the file ends first
function open.upTo(file, count)
  local bytes = file:quiet():readByte(count):string()
  file:pedantic():clearError()
  return bytes
end

---@param op string
---@param file torch.File
---@param count integer
---@return string bytes
function open.exactly(op, file, count)
  local bytes = torch.ByteStorage()
  files.read_elements(file, op, bytes, count)
  return bytes:string()
end

local SIGNATURES = {
  { "^PK\3\4", "a zip archive, such as PyTorch and numpy.savez write" },
  { "^\128[\2-\5]", "a Python pickle" },
  { "^\147NUMPY", "a NumPy array, which gt.io.readNpy reads" },
  { "^....\0\0\0\0{", "a safetensors file, which gt.io.readSafetensors reads" },
  { "^\137HDF", "an HDF5 file" },
  { "^\31\139", "a gzip file; unpack it first" },
  { "^version https", "a Git LFS pointer; fetch the file that it stands for" },
  { "^%s*<[!%a?]", "a web page, as a failed download leaves" },
  { "^\255\254", "UTF-16 text; convert it back to the bytes that were saved" },
  { "^\254\255", "UTF-16 text; convert it back to the bytes that were saved" },
  { "^\0\0\0\0", "zeros, as a crash while writing can leave" },
  { "^[\1-\9]\0\0\0", "a .t7 file, which torch.load reads" },
}

---@param head string the first 16 bytes of a file
---@return string guess such as "it looks like an HDF5 file"
function open.guess(head)
  for _, signature in ipairs(SIGNATURES) do
    if head:find(signature[1]) then
      return "it looks like " .. signature[2]
    end
  end
  local shown = head:gsub("[^ -~]", function(byte)
    return "\\" .. byte:byte()
  end)
  return head == "" and "it is empty" or "it starts with '" .. shown .. "'"
end

return open
