// The types that CUDA's headers take from the C library and the graphics APIs, as they are on x86-64 Linux.

typedef unsigned long size_t;
typedef unsigned char uint8_t;
typedef unsigned short uint16_t;
typedef unsigned int uint32_t;
typedef unsigned long uint64_t;
typedef signed char int8_t;
typedef short int16_t;
typedef int int32_t;
typedef long int64_t;

typedef unsigned int GLenum, GLuint;
typedef int EGLint;
typedef void *EGLImageKHR, *EGLStreamKHR, *EGLSyncKHR;
typedef unsigned int VdpDevice, VdpVideoSurface, VdpOutputSurface;
typedef void VdpGetProcAddress;
