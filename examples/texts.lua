-- Trains a classifier of texts from a CSV file that has a column of texts and one of labels, and
-- labels new texts with it.
--
--   gtrun examples/texts.lua reviews.csv --out sentiment
--   echo "What a film!" | gtrun examples/texts.lua --model sentiment

require("nn")
require("optim")
local csvigo = require("csvigo")
local gt = require("gt")
local lapp = require("pl.lapp")
local tablex = require("pl.tablex")

local opt = lapp([[
Trains a classifier of texts, on the GPU where there is one. With no file, labels each line of input.
  <table> (optional string)      a CSV file whose first row names its columns
  --text (default 'text')        the column of the texts
  --label (default 'label')      the column of their classes
  --skip (default 0)             lines before the row of names
  --model (default 'sentence-transformers/all-MiniLM-L6-v2')  a folder, or a name on the Hub
  --out (default 'texts-out')    folder for the trained model
  --epochs (default 4)           passes over the file
  --batch (default 16)           texts in a step
  --rate (default 0.0001)        the peak learning rate
  --validation (default 0.1)     the share of the rows that is kept for measuring accuracy
  --precision (optional string)  float, half or bfloat16; by default 16 bits on a GPU
  --seed (default 1)             for the new weights, the order and dropout
  --cpu                          stay on the CPU
]])
for _, name in ipairs({ "epochs", "batch" }) do
  lapp.assert(opt[name] >= 1 and opt[name] % 1 == 0, "--" .. name .. " takes a whole number from 1")
end
lapp.assert(
  opt.validation >= 0 and opt.validation < 1,
  "--validation takes a share from 0 and below 1"
)

local WARMUP_SHARE, LARGEST_NORM = 0.1, 1

local onGpu = not opt.cpu and pcall(require, "cunn")
local sixteen = onGpu and (cutorch.getDeviceProperties().major >= 8 and "bfloat16" or "half")
local placement = { type = opt.precision or sixteen or "float", device = onGpu and "cuda" or "cpu" }
local tokenizer = gt.pretrained.tokenizer(opt.model)
local limit = { maxLength = tokenizer.maxLength }

---@param message string a format
---@param ... any
---@return any never
local function fail(message, ...)
  io.stderr:write(message:format(...), "\n")
  return os.exit(1)
end

local function labelInput()
  local names = gt.pretrained.labels(opt.model)
    or fail("%s has no classes; train it on a CSV file", opt.model)
  local model, number = gt.pretrained.model(opt.model, placement), 0
  for line in io.lines() do
    number = number + 1
    if not utf8.len(line) then
      fail("line %d is not UTF-8", number)
    end
    local _, class = model:forward(tokenizer:batch({ line }, limit)):max(2)
    print(names[class[1][1]])
  end
end

---@return string[] texts
---@return integer[] classes of each
---@return string[] names of the classes
local function readTable()
  local ok, headers, columns, lineOf = pcall(csvigo.load, {
    path = opt.table,
    header = true,
    skip = opt.skip,
    column_order = true,
    lines = true,
    verbose = false,
  })
  if not ok then
    fail("%s", (headers:gsub("^.-csvigo: ", "")))
  end
  local function column(wanted)
    for _, header in ipairs(headers) do
      if header:lower():match("^%s*(.-)%s*$") == wanted:lower() then
        return columns[header]
      end
    end
    fail(
      "%s has no column '%s'; its first row has: %s",
      opt.table,
      wanted,
      table.concat(headers, ", ")
    )
  end
  local texts, labels, rowsOf, spellings = column(opt.text), column(opt.label), {}, {}
  for row, text in ipairs(texts) do
    local label = labels[row]:match("^%s*(.-)%s*$")
    local loose = label:lower():gsub("%.$", "")
    spellings[loose], rowsOf[label], labels[row] =
      spellings[loose] or label, rowsOf[label] or {}, label
    table.insert(rowsOf[label], row)
    local problem = not utf8.len(text .. label)
        and "it is not UTF-8; save the file in that encoding"
      or not text:find("%S") and "it has no text"
      or label == "" and "it has no label"
      or spellings[loose] ~= label
        and ("is '%s' the label '%s'? Spell them alike"):format(label, spellings[loose])
    if problem then
      fail("%s, line %d: %s", opt.table, lineOf(row), problem)
    end
  end
  local names = tablex.keys(rowsOf)
  for label, rows in pairs(rowsOf) do
    if #rows == 1 then
      io.stderr:write(
        ("%s, line %d: only this row has the label '%s'\n"):format(
          opt.table,
          lineOf(rows[1]),
          label
        )
      )
    end
  end
  if #names < 2 then
    fail("%s needs rows with at least two different labels", opt.table)
  end
  table.sort(names)
  return texts, tablex.index_by(tablex.index_map(names), labels), names
end

if not opt.table then
  return labelInput()
end

local texts, classes, names = readTable()
print(("%d texts of %d classes: %s"):format(#texts, #names, table.concat(names, ", ")))
torch.manualSeed(opt.seed)
local model = gt.pretrained.model(opt.model, tablex.union(placement, { classes = names }))
local criterion = nn.CrossEntropyCriterion():type(model:type())
local parameters, gradients = model:getParameters()

---The workers tokenize while the model trains.
---@param rows torch.Tensor
---@return gt.data.Loader loader gives tokens, classes and the mask
local function loaderOf(rows)
  local longs = onGpu and "torch.CudaLongTensor" or "torch.LongTensor"
  return gt.data.loader({
    size = rows:size(1),
    sample = function(index)
      return tokenizer:encode(texts[rows[index]], limit), classes[rows[index]]
    end,
    pad = { tokenizer.padding },
    padMultiple = onGpu and 8 or 1, -- few shapes, whose steps can then be replayed
    mask = true,
    types = { longs, longs, longs },
    batchSize = opt.batch,
    seed = opt.seed,
  })
end

local order, held = torch.randperm(#texts):long(), math.floor(opt.validation * #texts)
local training = loaderOf(order:narrow(1, held + 1, #texts - held))
local validation = held > 0 and loaderOf(order:narrow(1, 1, held))

---@param loader gt.data.Loader
---@return string
local function accuracy(loader)
  model:evaluate()
  local right = 0
  for _, tokens, labels, mask in loader:batches() do
    local _, guesses = model:forward({ tokens = tokens, mask = mask }):max(2)
    right = right + guesses:view(-1):eq(labels):sum()
  end
  return (", %.1f%% of %d held-out texts right"):format(100 * right / held, held)
end

local steps = opt.epochs * #training
local rateAt = gt.schedule.linear({
  rate = opt.rate,
  warmup = math.floor(WARMUP_SHARE * steps),
  steps = steps + 1,
})
local config = { groups = { { parameters = gt.nn.vectors(model), weightDecay = 0 } } }

for epoch = 1, opt.epochs do
  model:training()
  local total = 0
  for batch, tokens, labels, mask in training:batches() do
    local input = { tokens = tokens, mask = mask }
    config.learningRate = rateAt(batch.step)
    optim.adamw(function()
      gradients:zero()
      local loss = criterion:forward(model:forward(input), labels)
      model:backward(input, criterion:backward(model.output, labels))
      gt.clipGradNorm(gradients, LARGEST_NORM)
      total = total + loss
      return loss, gradients
    end, parameters, config)
  end
  if total - total ~= 0 then
    fail("the loss is %s; try a lower --rate", total)
  end
  print(
    ("epoch %d: loss %.4f%s"):format(
      epoch,
      total / #training,
      validation and accuracy(validation) or ""
    )
  )
end

gt.pretrained.save(opt.out, model, tokenizer)
print("saved in " .. opt.out)
