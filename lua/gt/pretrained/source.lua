-- Where a model's files come from: a folder, or else the Hugging Face Hub.

local errors = require("gtrun.base.errors")
local fields = require("gtrun.base.fields")
local paths = require("paths")
local text = require("gt.pretrained.text")

local source = {}

---@class gt.pretrained.Source
---@field op string the public function that is at work, for messages
---@field name string as the user gave it
---@field folder string
local Folder = {}
Folder.__index = Folder

---@param file string
---@return string? path if the file is on this machine
function Folder:present(file)
  local path = self.folder .. "/" .. file
  return paths.filep(path) and path or nil
end

---Gets a file that is not present.
---@param file string
---@param optional? boolean give nil, and do not raise, if there is no such file
---@return string? path
function Folder:fetch(file, optional)
  if not optional then
    local pickled = file:find("%.safetensors$") and self:present("pytorch_model.bin")
    local hint = pickled and "; convert its pytorch_model.bin, a Python pickle, to that format"
    if file == "tokenizer.json" and self:present("tokenizer.model") then
      hint = "; its tokenizer.model is SentencePiece's, which transformers can save in that format"
    end
    errors.raise("%s: the folder %s has no %s%s", self.op, self.folder, file, hint or "")
  end
end

-- Such a name cannot lead out of a folder.
source.RELATIVE = fields.kind("a relative name in which no part starts with a dot", function(name)
  return type(name) == "string" and name:find("^[^/%c][^%c]*$") and not ("/" .. name):find("/%.")
end)

source.OPTIONS = { revision = { source.RELATIVE, "main" }, quiet = { fields.flag, false } }

---@param op string
---@param name any
---@param options { revision: string, quiet: boolean }
---@return gt.pretrained.Source
function source.open(op, name, options)
  if paths.dirp(fields.one(op, "the model's folder or name", fields.text, name)) then
    return setmetatable({ op = op, name = name, folder = (name:gsub("(.)/+$", "%1")) }, Folder)
  elseif paths.filep(name) then
    errors.raise("%s: %s is a file; give the folder that holds config.json", op, name)
  elseif not name:find("^[%w_][%w._-]*/[%w_][%w._-]*$") then
    errors.raise("%s: '%s' is no folder, nor a name like openai-community/gpt2", op, name)
  end
  return require("gt.pretrained.hub")(op, name, options)
end

---@param from gt.pretrained.Source
---@param file string
---@return string path
function source.need(from, file)
  return from:present(file) or from:fetch(file) --[[@as string]]
end

---@param from gt.pretrained.Source
---@param file string
---@return string? path nil if the model has no such file
function source.optional(from, file)
  return from:present(file) or from:fetch(file, true)
end

---One of several files that hold the same thing. One that is on this machine spares a download.
---@param from gt.pretrained.Source
---@param ... string best first; the error names the first if there is none
---@return string path
---@return string name
function source.first(from, ...)
  for _, find in ipairs({ from.present, source.optional }) do
    for _, name in ipairs({ ... }) do
      local path = find(from, name)
      if path then
        return path, name
      end
    end
  end
  return source.need(from, (...)), (...)
end

---@param from gt.pretrained.Source
---@return table config
---@return string place starts a message about it
---@return table<string, boolean> nulls the settings that are null, and not just absent
function source.config(from)
  local path = source.need(from, "config.json")
  local config, nulls = text.readJson(from.op, path)
  return config, from.op .. ": " .. path, nulls
end

return source
