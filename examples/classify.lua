-- Says what a picture shows, with a ResNet that was trained on ImageNet.
--
--   gtrun examples/classify.lua IMAGE [--model timm/resnet18.a1_in1k] [--top 5] [--cpu]

require("image")
require("nn")
local gt = require("gt")
local lapp = require("pl.lapp")

local opt = lapp([[
Prints the likeliest classes of a picture, on the GPU where there is one.
  <image> (string)                            a JPEG, PNG, PPM or PGM file
  --model (default 'timm/resnet50.a1_in1k')   a folder, or a name on the Hugging Face Hub
  --labels (optional string)                  a file that names a class on each line
  --top (default 5)                           how many classes to print
  --cpu                                       stay on the CPU
]])
lapp.assert(opt.top >= 1 and opt.top % 1 == 0, "--top takes a whole number from 1")

-- timm's models do not name their classes. This one's config.json has ImageNet's, in the same order.
local IMAGENET_NAMES, IMAGENET_CLASSES = "microsoft/resnet-50", 1000

---@param classes integer
---@return string[] names empty if they are not known
local function readNames(classes)
  if opt.labels then
    local text = assert(require("pl.utils").readfile(opt.labels))
    local names = require("pl.stringx").splitlines((text:gsub("^\u{feff}", ""):gsub("%s+$", "")))
    if #names ~= classes then
      error(("%s has %d lines, and the model %d classes"):format(opt.labels, #names, classes), 0)
    end
    return names
  end
  local names = gt.pretrained.labels(opt.model)
  if names or classes ~= IMAGENET_CLASSES then
    return names or {}
  end
  local found, result = pcall(gt.pretrained.labels, IMAGENET_NAMES)
  if not found then
    io.stderr:write("The classes have no names; give --labels FILE. ", tostring(result), "\n")
  end
  return found and result or {}
end

local picture = image.load(opt.image, 3, "float")
local model = gt.pretrained.model(opt.model)
local input = gt.pretrained.preprocessor(opt.model)(picture)
model:add(nn.SoftMax():float())
if not opt.cpu and pcall(require, "cunn") then
  model, input = model:cuda(), input:cuda()
end

local probabilities, classes = model:forward(input):float():sort(1, true)
local names = readNames(classes:size(1))
for place = 1, math.min(opt.top, classes:size(1)) do
  local class = classes[place]
  print(("%5.1f%%  %s"):format(100 * probabilities[place], names[class] or ("class " .. class)))
end
