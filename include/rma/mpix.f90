! The calls of <rma/mpix.h> for programs that use mpi_f08 and run under rma-mpi.
!
! A module file depends on the compiler and the MPI, so compile this source with the program:
!
!     mpifort $PREFIX/include/rma/mpix.f90 app.f90
!
! The program then has `use rma_mpix`. A buffer must be contiguous, since an access outlasts its call.
module rma_mpix
  use, intrinsic :: iso_c_binding
  use, intrinsic :: iso_fortran_env, only: error_unit
  use mpi_f08
  implicit none
  private
  public :: MPIX_Win_set_num_notify, MPIX_Win_get_num_notify, MPIX_Win_get_notify_value, &
            MPIX_Win_reset_notify_value, MPIX_Win_get_notify_request, MPIX_Rfetch_and_op, MPIX_Rcompare_and_swap, &
            MPIX_Put_notify, MPIX_Get_notify, MPIX_Accumulate_notify, MPIX_Get_accumulate_notify, &
            MPIX_Rput_notify, MPIX_Rget_notify, MPIX_Raccumulate_notify, MPIX_Rget_accumulate_notify

  integer, parameter, public :: MPIX_ERR_RMA_NOTIFICATION = MPI_ERR_ARG, MPIX_MAX_NUM_NOTIFY = 2**20

  ! The shim has the same numbers and the same layout.
  enum, bind(c)
    enumerator :: PUT = 0, GET, ACCUMULATE, GET_ACCUMULATE, FETCH_AND_OP, COMPARE_AND_SWAP
    enumerator :: SET_NUM, GET_NUM, GET_VALUE, RESET_VALUE, GET_REQUEST
  end enum
  type, bind(c) :: arguments
    type(c_ptr) :: origin = c_null_ptr, result = c_null_ptr, expected = c_null_ptr
    integer(c_int64_t) :: displacement = 0, value = 0
    integer(c_int) :: origin_count = 0, origin_type = 0, result_count = 0, result_type = 0, count = 0, type = 0
    integer(c_int) :: call = 0, win = 0, rank = 0, op = 0, index = 0, request = 0
    logical(c_bool) :: with_request = .false., scattered = .false.
  end type

  abstract interface
    type(c_funptr) function entry_function(name) bind(c)
      import c_funptr, c_char
      character(kind=c_char), intent(in) :: name(*)
    end function
    integer(c_int) function shim_function(name, a) bind(c)
      import c_int, c_char, arguments
      character(kind=c_char), intent(in) :: name(*)
      type(arguments), intent(inout) :: a
    end function
  end interface

  interface
    type(c_ptr) function dlopen(path, flags) bind(c)
      import c_ptr, c_int
      type(c_ptr), value :: path
      integer(c_int), value :: flags
    end function
    type(c_funptr) function dlsym(library, name) bind(c)
      import c_funptr, c_ptr, c_char
      type(c_ptr), value :: library
      character(kind=c_char), intent(in) :: name(*)
    end function
  end interface

  type(c_funptr), save :: shim_address = c_null_funptr

contains

  subroutine find_shim()
    integer(c_int), parameter :: RTLD_LAZY = 1
    procedure(entry_function), pointer :: entry
    type(c_funptr) :: found
    found = dlsym(dlopen(c_null_ptr, RTLD_LAZY), 'rma_mpix_entry' // c_null_char)
    if (.not. c_associated(found)) return
    call c_f_procpointer(found, entry)
    shim_address = entry('MPIX_fortran' // c_null_char)
  end subroutine

  subroutine run(name, call, a, win, ierror, request)
    character(*), intent(in) :: name
    integer(c_int), intent(in) :: call
    type(arguments), intent(inout) :: a
    type(MPI_Win), intent(in) :: win
    integer, optional, intent(out) :: ierror
    type(MPI_Request), optional, intent(out) :: request
    procedure(shim_function), pointer :: shim
    character(len=len(name) + 1, kind=c_char) :: c_name
    integer :: code
    c_name(:len(name)) = name
    c_name(len(name) + 1:) = c_null_char
    a%call = call
    a%win = win%MPI_VAL
    a%with_request = present(request)
    a%request = MPI_REQUEST_NULL%MPI_VAL
    if (.not. c_associated(shim_address)) call find_shim()
    if (c_associated(shim_address)) then
      call c_f_procpointer(shim_address, shim)
      code = shim(c_name, a)
    else
      code = MPI_ERR_UNSUPPORTED_OPERATION
      write (error_unit, '(3a)') 'librma: ', name, " needs librma's shim; run the program under rma-mpi"
      flush (error_unit)
      call MPI_Win_call_errhandler(win, code)
    end if
    if (present(request)) request%MPI_VAL = a%request
    if (present(ierror)) ierror = code
  end subroutine

  type(c_ptr) function location(buffer)
    type(*), dimension(..), target, intent(in) :: buffer
    location = c_loc(buffer)
  end function

  ! The buffer's address as C has it.
  type(c_ptr) function address(buffer, scattered)
    type(*), dimension(..), target, intent(in) :: buffer
    logical(c_bool), intent(inout) :: scattered
    address = location(buffer)
    if (c_associated(address, location(MPI_BOTTOM))) address = c_null_ptr
    if (size(buffer) > 1 .and. .not. is_contiguous(buffer)) scattered = .true.
  end function

  ! Each call's arguments, in the shim's terms.
  type(arguments) function describe(rank, displacement, count, type, op, index, origin, origin_count, origin_type, &
                                  result, result_count, result_type) result(a)
    integer, intent(in) :: rank, count, index
    integer(MPI_ADDRESS_KIND), intent(in) :: displacement
    type(MPI_Datatype), intent(in) :: type
    type(MPI_Op), intent(in) :: op
    type(*), dimension(..), optional, intent(in) :: origin, result
    integer, optional, intent(in) :: origin_count, result_count
    type(MPI_Datatype), optional, intent(in) :: origin_type, result_type
    a = arguments(rank=rank, displacement=displacement, count=count, type=type%MPI_VAL, op=op%MPI_VAL, index=index, &
                  origin_type=type%MPI_VAL, result_type=type%MPI_VAL)
    if (present(origin)) then
      a%origin = address(origin, a%scattered)
      a%origin_count = origin_count
      a%origin_type = origin_type%MPI_VAL
    end if
    if (present(result)) then
      a%result = address(result, a%scattered)
      a%result_count = result_count
      a%result_type = result_type%MPI_VAL
    end if
  end function

  subroutine MPIX_Win_set_num_notify(win, info, num_notifications, ierror)
    type(MPI_Info), intent(in) :: info
    integer, intent(in) :: num_notifications
    type(MPI_Win), intent(in) :: win
    integer, optional, intent(out) :: ierror
    type(arguments) :: a
    a = arguments(count=num_notifications, value=info%MPI_VAL)
    call run('MPIX_Win_set_num_notify', SET_NUM, a, win, ierror)
  end subroutine

  subroutine MPIX_Win_get_num_notify(win, target_rank, num_notifications, ierror)
    integer, intent(in) :: target_rank
    integer, intent(out) :: num_notifications
    type(MPI_Win), intent(in) :: win
    integer, optional, intent(out) :: ierror
    type(arguments) :: a
    a = arguments(rank=target_rank)
    call run('MPIX_Win_get_num_notify', GET_NUM, a, win, ierror)
    num_notifications = a%count
  end subroutine

  subroutine MPIX_Win_get_notify_value(win, notification_idx, value, ierror)
    integer, intent(in) :: notification_idx
    integer(MPI_COUNT_KIND), intent(out) :: value
    type(MPI_Win), intent(in) :: win
    integer, optional, intent(out) :: ierror
    type(arguments) :: a
    a = arguments(index=notification_idx)
    call run('MPIX_Win_get_notify_value', GET_VALUE, a, win, ierror)
    value = a%value
  end subroutine

  subroutine MPIX_Win_reset_notify_value(win, notification_idx, value, ierror)
    integer, intent(in) :: notification_idx
    integer(MPI_COUNT_KIND), intent(out) :: value
    type(MPI_Win), intent(in) :: win
    integer, optional, intent(out) :: ierror
    type(arguments) :: a
    a = arguments(index=notification_idx)
    call run('MPIX_Win_reset_notify_value', RESET_VALUE, a, win, ierror)
    value = a%value
  end subroutine

  subroutine MPIX_Win_get_notify_request(win, notification_idx, value, request, ierror)
    integer, intent(in) :: notification_idx
    integer(MPI_COUNT_KIND), intent(in) :: value
    type(MPI_Win), intent(in) :: win
    type(MPI_Request), intent(out) :: request
    integer, optional, intent(out) :: ierror
    type(arguments) :: a
    a = arguments(index=notification_idx, value=value)
    call run('MPIX_Win_get_notify_request', GET_REQUEST, a, win, ierror, request)
  end subroutine

  subroutine MPIX_Rfetch_and_op(origin_addr, result_addr, datatype, target_rank, target_disp, op, win, request, &
      ierror)
    type(*), dimension(..), asynchronous, intent(in) :: origin_addr
    type(*), dimension(..), asynchronous :: result_addr
    type(MPI_Datatype), intent(in) :: datatype
    integer, intent(in) :: target_rank
    integer(MPI_ADDRESS_KIND), intent(in) :: target_disp
    type(MPI_Op), intent(in) :: op
    type(MPI_Win), intent(in) :: win
    type(MPI_Request), intent(out) :: request
    integer, optional, intent(out) :: ierror
    type(arguments) :: a
    a = describe(target_rank, target_disp, 1, datatype, op, 0, origin_addr, 1, datatype, result_addr, 1, datatype)
    call run('MPIX_Rfetch_and_op', FETCH_AND_OP, a, win, ierror, request)
  end subroutine

  subroutine MPIX_Rcompare_and_swap(origin_addr, compare_addr, result_addr, datatype, target_rank, target_disp, win, &
      request, ierror)
    type(*), dimension(..), asynchronous, intent(in) :: origin_addr, compare_addr
    type(*), dimension(..), asynchronous :: result_addr
    type(MPI_Datatype), intent(in) :: datatype
    integer, intent(in) :: target_rank
    integer(MPI_ADDRESS_KIND), intent(in) :: target_disp
    type(MPI_Win), intent(in) :: win
    type(MPI_Request), intent(out) :: request
    integer, optional, intent(out) :: ierror
    type(arguments) :: a
    a = describe(target_rank, target_disp, 1, datatype, MPI_REPLACE, 0, origin_addr, 1, datatype, result_addr, 1, &
               datatype)
    a%expected = address(compare_addr, a%scattered)
    call run('MPIX_Rcompare_and_swap', COMPARE_AND_SWAP, a, win, ierror, request)
  end subroutine

  subroutine MPIX_Put_notify(origin_addr, origin_count, origin_datatype, target_rank, target_disp, target_count, &
      target_datatype, notification_idx, win, ierror)
    type(*), dimension(..), asynchronous, intent(in) :: origin_addr
    integer, intent(in) :: origin_count, target_rank, target_count, notification_idx
    type(MPI_Datatype), intent(in) :: origin_datatype, target_datatype
    integer(MPI_ADDRESS_KIND), intent(in) :: target_disp
    type(MPI_Win), intent(in) :: win
    integer, optional, intent(out) :: ierror
    type(arguments) :: a
    a = describe(target_rank, target_disp, target_count, target_datatype, MPI_REPLACE, notification_idx, origin_addr, &
               origin_count, origin_datatype)
    call run('MPIX_Put_notify', PUT, a, win, ierror)
  end subroutine

  subroutine MPIX_Rput_notify(origin_addr, origin_count, origin_datatype, target_rank, target_disp, target_count, &
      target_datatype, notification_idx, win, request, ierror)
    type(*), dimension(..), asynchronous, intent(in) :: origin_addr
    integer, intent(in) :: origin_count, target_rank, target_count, notification_idx
    type(MPI_Datatype), intent(in) :: origin_datatype, target_datatype
    integer(MPI_ADDRESS_KIND), intent(in) :: target_disp
    type(MPI_Win), intent(in) :: win
    type(MPI_Request), intent(out) :: request
    integer, optional, intent(out) :: ierror
    type(arguments) :: a
    a = describe(target_rank, target_disp, target_count, target_datatype, MPI_REPLACE, notification_idx, origin_addr, &
               origin_count, origin_datatype)
    call run('MPIX_Rput_notify', PUT, a, win, ierror, request)
  end subroutine

  subroutine MPIX_Get_notify(origin_addr, origin_count, origin_datatype, target_rank, target_disp, target_count, &
      target_datatype, notification_idx, win, ierror)
    type(*), dimension(..), asynchronous :: origin_addr
    integer, intent(in) :: origin_count, target_rank, target_count, notification_idx
    type(MPI_Datatype), intent(in) :: origin_datatype, target_datatype
    integer(MPI_ADDRESS_KIND), intent(in) :: target_disp
    type(MPI_Win), intent(in) :: win
    integer, optional, intent(out) :: ierror
    type(arguments) :: a
    a = describe(target_rank, target_disp, target_count, target_datatype, MPI_NO_OP, notification_idx, &
               result=origin_addr, result_count=origin_count, result_type=origin_datatype)
    call run('MPIX_Get_notify', GET, a, win, ierror)
  end subroutine

  subroutine MPIX_Rget_notify(origin_addr, origin_count, origin_datatype, target_rank, target_disp, target_count, &
      target_datatype, notification_idx, win, request, ierror)
    type(*), dimension(..), asynchronous :: origin_addr
    integer, intent(in) :: origin_count, target_rank, target_count, notification_idx
    type(MPI_Datatype), intent(in) :: origin_datatype, target_datatype
    integer(MPI_ADDRESS_KIND), intent(in) :: target_disp
    type(MPI_Win), intent(in) :: win
    type(MPI_Request), intent(out) :: request
    integer, optional, intent(out) :: ierror
    type(arguments) :: a
    a = describe(target_rank, target_disp, target_count, target_datatype, MPI_NO_OP, notification_idx, &
               result=origin_addr, result_count=origin_count, result_type=origin_datatype)
    call run('MPIX_Rget_notify', GET, a, win, ierror, request)
  end subroutine

  subroutine MPIX_Accumulate_notify(origin_addr, origin_count, origin_datatype, target_rank, target_disp, &
      target_count, target_datatype, op, notification_idx, win, ierror)
    type(*), dimension(..), asynchronous, intent(in) :: origin_addr
    integer, intent(in) :: origin_count, target_rank, target_count, notification_idx
    type(MPI_Datatype), intent(in) :: origin_datatype, target_datatype
    integer(MPI_ADDRESS_KIND), intent(in) :: target_disp
    type(MPI_Op), intent(in) :: op
    type(MPI_Win), intent(in) :: win
    integer, optional, intent(out) :: ierror
    type(arguments) :: a
    a = describe(target_rank, target_disp, target_count, target_datatype, op, notification_idx, origin_addr, &
               origin_count, origin_datatype)
    call run('MPIX_Accumulate_notify', ACCUMULATE, a, win, ierror)
  end subroutine

  subroutine MPIX_Raccumulate_notify(origin_addr, origin_count, origin_datatype, target_rank, target_disp, &
      target_count, target_datatype, op, notification_idx, win, request, ierror)
    type(*), dimension(..), asynchronous, intent(in) :: origin_addr
    integer, intent(in) :: origin_count, target_rank, target_count, notification_idx
    type(MPI_Datatype), intent(in) :: origin_datatype, target_datatype
    integer(MPI_ADDRESS_KIND), intent(in) :: target_disp
    type(MPI_Op), intent(in) :: op
    type(MPI_Win), intent(in) :: win
    type(MPI_Request), intent(out) :: request
    integer, optional, intent(out) :: ierror
    type(arguments) :: a
    a = describe(target_rank, target_disp, target_count, target_datatype, op, notification_idx, origin_addr, &
               origin_count, origin_datatype)
    call run('MPIX_Raccumulate_notify', ACCUMULATE, a, win, ierror, request)
  end subroutine

  subroutine MPIX_Get_accumulate_notify(origin_addr, origin_count, origin_datatype, result_addr, result_count, &
      result_datatype, target_rank, target_disp, target_count, target_datatype, op, notification_idx, win, ierror)
    type(*), dimension(..), asynchronous, intent(in) :: origin_addr
    type(*), dimension(..), asynchronous :: result_addr
    integer, intent(in) :: origin_count, result_count, target_rank, target_count, notification_idx
    type(MPI_Datatype), intent(in) :: origin_datatype, result_datatype, target_datatype
    integer(MPI_ADDRESS_KIND), intent(in) :: target_disp
    type(MPI_Op), intent(in) :: op
    type(MPI_Win), intent(in) :: win
    integer, optional, intent(out) :: ierror
    type(arguments) :: a
    a = describe(target_rank, target_disp, target_count, target_datatype, op, notification_idx, origin_addr, &
               origin_count, origin_datatype, result_addr, result_count, result_datatype)
    call run('MPIX_Get_accumulate_notify', GET_ACCUMULATE, a, win, ierror)
  end subroutine

  subroutine MPIX_Rget_accumulate_notify(origin_addr, origin_count, origin_datatype, result_addr, result_count, &
      result_datatype, target_rank, target_disp, target_count, target_datatype, op, notification_idx, win, request, &
      ierror)
    type(*), dimension(..), asynchronous, intent(in) :: origin_addr
    type(*), dimension(..), asynchronous :: result_addr
    integer, intent(in) :: origin_count, result_count, target_rank, target_count, notification_idx
    type(MPI_Datatype), intent(in) :: origin_datatype, result_datatype, target_datatype
    integer(MPI_ADDRESS_KIND), intent(in) :: target_disp
    type(MPI_Op), intent(in) :: op
    type(MPI_Win), intent(in) :: win
    type(MPI_Request), intent(out) :: request
    integer, optional, intent(out) :: ierror
    type(arguments) :: a
    a = describe(target_rank, target_disp, target_count, target_datatype, op, notification_idx, origin_addr, &
               origin_count, origin_datatype, result_addr, result_count, result_datatype)
    call run('MPIX_Rget_accumulate_notify', GET_ACCUMULATE, a, win, ierror, request)
  end subroutine
end module
