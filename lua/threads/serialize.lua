-- The default way to send a job and its results: tensors and storages are copied.

return require("threads.parcel").serializer(false)
