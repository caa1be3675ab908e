// Every entry point that the back end calls. The tests' stand-in driver includes this too.
entry_points! {
    cuInit cuGetErrorName cuDriverGetVersion
    cuDeviceGet cuDeviceGetCount cuDeviceGetName cuDeviceGetAttribute cuDeviceTotalMem_v2 cuDeviceGetUuid
    cuDevicePrimaryCtxRetain cuDevicePrimaryCtxRelease_v2 cuDevicePrimaryCtxGetState
    cuCtxGetCurrent cuCtxSetCurrent cuCtxSynchronize cuCtxGetDevice cuStreamGetCtx
    cuMemHostAlloc cuMemFreeHost cuMemHostRegister_v2 cuMemHostUnregister cuPointerGetAttribute
    cuMemsetD8Async cuMemsetD16Async cuMemsetD32Async
    cuMemAlloc_v2 cuMemFree_v2 cuMemcpyHtoDAsync_v2 cuMemcpyDtoHAsync_v2 cuMemcpyDtoDAsync_v2
    cuModuleLoadData cuModuleUnload cuModuleGetFunction cuFuncGetAttribute cuLaunchKernel
    cuModuleGetGlobal_v2 cuMemcpyHtoD_v2 cuFuncSetAttribute
    cuOccupancyMaxActiveBlocksPerMultiprocessor
    cuStreamCreate cuStreamDestroy_v2 cuStreamSynchronize cuStreamWaitEvent
    cuEventCreate cuEventDestroy_v2 cuEventRecord cuEventQuery cuEventSynchronize
    cuEventElapsedTime
    cuStreamIsCapturing cuStreamGetCaptureInfo_v2 cuThreadExchangeStreamCaptureMode
    cuUserObjectCreate cuUserObjectRelease cuGraphRetainUserObject
    cuGraphCreate cuGraphDestroy cuGraphAddKernelNode cuGraphAddMemcpyNode cuGraphAddMemsetNode
    cuGraphInstantiateWithFlags cuGraphLaunch cuGraphExecDestroy
    cuArray3DCreate_v2 cuArrayDestroy cuTexObjectCreate cuTexObjectDestroy cuMemcpy3DAsync_v2
    cuGraphicsGLRegisterBuffer cuGraphicsUnregisterResource cuGraphicsMapResources cuGraphicsUnmapResources
    cuGraphicsResourceGetMappedPointer_v2
    cuImportExternalMemory cuExternalMemoryGetMappedBuffer cuDestroyExternalMemory
    cuImportExternalSemaphore cuWaitExternalSemaphoresAsync cuSignalExternalSemaphoresAsync cuDestroyExternalSemaphore
}
